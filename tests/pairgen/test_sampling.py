import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import PairSettings, ProfileSettings
from paircore.splits import text_key
from pairgen.profiles import Profiles
from pairgen.sampling import sample_pairs

SOURCES = PairSettings().negatives


def corpus(answers):
    """A record for each string of one-letter labels, with words of those labels and one of its own."""
    rng = random.Random(0)
    records = []
    for row, answer in enumerate(answers):
        words = [f"{label}word{rng.randrange(14)}" for label in answer for _ in range(5)]
        records.append(Record(str(row), {"text": " ".join([*words, f"own{row}x"])}, tuple(answer)))
    return records


def sample(records, *, named=False, share=0.2, negatives=SOURCES, candidates=None, seed=0):
    ids = sorted({label for record in records for label in record.labels} | {"a", "b"})
    labels = LabelSet(Label(label, name=f"name {label}" if named else "") for label in ids)
    profiles = Profiles(records, labels, ProfileSettings(), seed)
    return list(
        sample_pairs(records, profiles, candidates, positive_share=share, negatives=negatives, seed=seed)
    )


def negative_labels(pairs, text_id):
    return {pair.label_id for pair in pairs if pair.text_id == text_id and not pair.label}


@pytest.mark.parametrize("share", [0.2, 0.45, 0.9])
@pytest.mark.parametrize("extra", [[], ["", "", "ab", "cde", "abcdefghij"]])
def test_the_share_of_positives_is_met(share, extra):
    pairs = sample(corpus([*"abcdefghij", *extra] * 12), share=share)
    assert np.mean([pair.label for pair in pairs]) == pytest.approx(share, abs=0.002)


def test_two_labels_give_every_negative_there_is():
    pairs = sample(corpus("ab" * 20), named=True)
    assert Counter(pair.text_id for pair in pairs if not pair.label) == {str(row): 9 for row in range(40)}


def test_a_text_meets_every_representative_of_its_label():
    records = corpus("abcdefghij" * 30)
    for named, names in ((True, 300), (False, 0)):
        pairs = sample(records, named=named)
        # The 50 texts that are examples don't meet themselves.
        expected = Counter(name=names, example=5 * 300 - 50, keywords=3 * 300)
        assert Counter(pair.kind for pair in pairs if pair.label) == expected
        assert len(pairs) > 38 * len(records)


def test_a_text_never_meets_its_own_words():
    pairs = sample(corpus("abcdef" * 2))
    assert any("own" in pair.text_b for pair in pairs if pair.kind == "keywords" and pair.label)
    assert not any(f"own{pair.text_id}x" in pair.text_b for pair in pairs)


def test_text_b_alone_does_not_give_the_answer_away():
    pairs = sample(corpus("abcdefghij" * 8), named=True)
    for kind in ("name", "example", "keywords"):
        assert np.mean([pair.label for pair in pairs if pair.kind == kind]) == pytest.approx(0.2, abs=0.03)
    negatives = {pair.text_b for pair in pairs if not pair.label}
    assert (
        np.mean([pair.text_b in negatives for pair in pairs if pair.label and pair.kind == "keywords"]) > 0.9
    )


@pytest.mark.parametrize(
    ("source", "for_a", "for_none"),
    [("random", "bcd", "abcd"), ("hard", "d", "ad"), ("cooccurring", "b", ""), ("exclusive", "cd", "abcd")],
)
def test_each_source_offers_its_own_labels(source, for_a, for_none):
    records = corpus(["a", "", "ab", "b", "c", "d"] * 6)
    candidates = np.tile([0, 3], (len(records), 1))
    pairs = sample(records, negatives=[source], candidates=candidates, share=0.05)
    assert negative_labels(pairs, "0") == set(for_a)
    assert negative_labels(pairs, "1") == set(for_none)


def test_the_best_wrong_candidate_is_always_among_the_negatives():
    records = corpus("abcdefghijklmnopqrst" * 6)
    candidates = np.array([[row % 20, (row + 1) % 20] for row in range(len(records))])
    pairs = sample(records, candidates=candidates)
    assert all(records[row + 1].labels[0] in negative_labels(pairs, str(row)) for row in range(40))


def test_the_seed_decides():
    records = corpus("abcdefgh" * 4)
    assert sample(records, seed=1) == sample(records, seed=1) != sample(records, seed=2)


records = st.builds(
    Record,
    id=st.just("repeated"),
    fields=st.fixed_dictionaries(
        {
            "text": st.lists(st.sampled_from(["cell", "CELL", "dish", "fuse", "name a"]), max_size=3).map(
                " ".join
            )
        }
    ),
    labels=st.lists(st.sampled_from("abcd"), max_size=3, unique=True).map(tuple),
    group=st.sampled_from([None, None, "x", "y"]),
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(records, min_size=1, max_size=15), st.booleans())
def test_pairs_are_true_distinct_and_never_within_a_group(records, named):
    pairs = sample(records, named=named)
    keys = [(text_key(pair.text_a), text_key(pair.text_b)) for pair in pairs]
    assert len(set(keys)) == len(keys)
    for pair, (key_a, key_b) in zip(pairs, keys, strict=True):
        copies = [record for record in records if text_key(record.text) == key_a]
        groups = {record.group for record in copies} - {None}
        assert key_a and key_b and key_a != key_b
        assert key_b not in {text_key(record.text) for record in records if record.group in groups}
        assert pair.label == any(pair.label_id in record.labels for record in copies)
