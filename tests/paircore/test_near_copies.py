import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.near_copies.index import CopyIndex
from paircore.records import Record
from paircore.splits import GroupFinder, copy_numbers, group_numbers, shares_group


def words(count, seed, *, chinese=False):
    rng = random.Random(seed)
    if chinese:
        return [
            "".join(
                rng.choices("电池飞行器机翼动力系统控制方法装置转子叶片燃料储能发热冷却管路结构材料轻量", k=2)
            )
            for _ in range(count)
        ]
    return ["".join(rng.choices("abcdefghij", k=5)) + " " for _ in range(count)]


def patent(seed, *, chinese=False):
    title, abstract = ("".join(words(count, f"{seed} {count}", chinese=chinese)) for count in (5, 100))
    return Record(str(seed), {"title": title, "assignee": f"Firm {seed}", "abstract": abstract})


def edited(record, **fields):
    return replace(record, id="copy", fields=record.fields | fields)


def texts(*given_texts, group=None):
    return [Record("", {"text": text}, group=group) for text in given_texts]


EDITS = {
    "full stop": lambda one: edited(one, abstract=one.fields["abstract"] + "。"),
    "case": lambda one: edited(one, abstract=one.fields["abstract"].upper()),
    "width": lambda one: edited(one, abstract=one.fields["abstract"].replace("a", "ａ").replace(" ", "　")),
    "traditional": lambda one: edited(
        one, abstract=one.fields["abstract"].translate(str.maketrans("电飞机动统装转叶", "電飛機動統裝轉葉"))
    ),
    "kind code": lambda one: edited(one, title="CN1234567B " + one.title),
    "no assignee": lambda one: edited(one, assignee=""),
    "other words": lambda one: edited(
        one, abstract=one.fields["abstract"][:90] + " a new 词 " + one.fields["abstract"][100:]
    ),
    "joined": lambda one: texts(one.text + ".")[0],
}


@pytest.mark.parametrize("chinese", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_a_copy_is_in_the_group_of_its_original_and_no_other(edit, chinese):
    originals = [patent(seed, chinese=chinese) for seed in range(30)]
    copies = list(map(EDITS[edit], originals[:10]))
    assert group_numbers([*originals, *copies]).tolist() == [*range(30), *range(10)]
    assert shares_group(originals, copies).tolist() == [True] * 10 + [False] * 20
    index = CopyIndex.from_arrays(CopyIndex.build(originals).arrays())
    assert index.find([*copies, patent(99, chinese=chinese)]).tolist() == [*range(10), -1]


def test_short_texts_have_only_exact_copies():
    short = ["my card has not arrived yet", "My card has not arrived yet!", "my card has arrived yet"]
    assert copy_numbers(texts(*short, "good 👍", "good 👎", "?", "!", "", "")).tolist() == [
        0,
        0,
        *range(1, 8),
    ]
    drones = [Record("", {"title": "Drone", "assignee": name}) for name in ("A", "B", "A.")]
    assert copy_numbers(drones).tolist() == [0, 1, 0]


def test_publications_of_one_application_are_a_group():
    ids = ["CN109808866A", "CN109808866B", "CN109808867A", "EP 1098088 A1", "EP-1098088-B1", "JP1098088A"]
    records = [Record(each, {"title": str(at)}) for at, each in enumerate(ids)]
    assert group_numbers(records).tolist() == [0, 0, 1, 2, 2, 3]


def test_a_chain_of_small_edits_is_not_one_group():
    stream = words(1500, 0)
    groups = copy_numbers(texts(*("".join(stream[at : at + 100]) for at in range(0, 1400, 10))))
    assert np.bincount(groups).max() <= 12
    assert groups.max() < 50


@pytest.mark.parametrize("count", [20, 400])
def test_boilerplate_makes_no_copies(count):
    footer = "".join(words(100, "footer"))
    records = texts(*("".join(words(20, seed)) + footer for seed in range(count + 1)))
    copy = texts("A " + records[3].text)
    assert copy_numbers([*records, *copy]).tolist() == [*range(count + 1), 3]
    assert CopyIndex.build(records[:-1]).find([records[-1], *copy]).tolist() == [-1, 3]


def test_a_relative_of_a_copy_shares_its_group_but_a_stock_sentence_ties_no_documents():
    one, relative = (replace(patent(seed), group="family") for seed in (1, 2))
    assert shares_group([one, relative, patent(3)], [patent(1)]).tolist() == [True, True, False]
    first, second = (
        texts(stock, *(f"{group} {at}" for at in range(60)), group=group)
        for group, stock in (("a", "It is so ordered."), ("b", "It is so ordered"))
    )
    assert shares_group(first, second).tolist() == [True] + [False] * 60
    assert group_numbers([*first, *second]).tolist() == [0] * 61 + [1] * 61


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.text() | st.integers(0, 3).map(lambda seed: patent(seed).text), max_size=6))
def test_a_match_does_not_depend_on_batch_mates(given_texts):
    records = texts(*given_texts)
    for known in ([], [patent(0), patent(1), *records[:2]]):
        index = CopyIndex.build(known)
        assert index.find(records).tolist() == [index.find([each])[0] for each in records]
    finder = GroupFinder()
    for record in records:
        finder.add([record])
    assert finder.numbers().tolist() == group_numbers(records).tolist()
