"""What rules, codes and keywords match."""

import random
from dataclasses import astuple
from itertools import product

import numpy as np
import pytest

from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.rules.parser import parse_rule
from paircore.rules.tree import And, Near, Not, Or, Term
from pairgen.rules.matcher import RuleMatcher


def patent(title="", abstract="", codes=(), **others):
    return Record("", {"title": title, "abstract": abstract, **others}, codes=codes)


def match(record, **label):
    return RuleMatcher(LabelSet([Label("x", **label)])).match([record])


@pytest.mark.parametrize(
    ("rule", "found", "missed"),
    [
        ("tin", ["TIN-plated", "镀tin层", "tins"], ["melting", "tiny", "tin2"]),
        ("battery", ["Batteries", "the battery's"], ["batter"]),
        ("switches", ["a switch"], ["switched"]),
        ("gas", ["gases"], ["Ga"]),
        ("fuel cell", ["fuel-cells", "Fuel\nCell"], ["fuel. Cell", "cell fuel"]),
        ("batter*", ["batter", "batteries"], ["abattery"]),
        ("*phone", ["headphone"], ["phoned"]),
        ("wom?n", ["women"], ["womn"]),
        ("colo$r", ["color", "colour"], ["colouur"]),
        ("电机", ["发电机组", "發電機", "电 机"], ["电，机", "电动机"]),
        ("飛機", ["飞机"], ["飞行"]),
        ("电*机", ["电机", "电动发动机"], ["电池，机翼", "电一二三四五六机"]),
        ("电?机", ["电动机"], ["电机"]),
        ("ＶＴＯＬ飞行器*", ["一种vtol 飞行器"], ["eVTOL飞行器"]),
        ('"C++"', ["in C++."], ["in C."]),
        ("wing NEAR/1 fold*", ["folding the wing", "wing, which folds"], ["wing that also folds"]),
        ("机翼 (2W) 折叠", ["机翼可以折叠"], ["机翼也可以折叠", "折叠机翼"]),
        ("wing NEAR/5 wing", ["wing to wing"], ["wing"]),
    ],
)
def test_terms(rule, found, missed):
    records = [Record("", {"text": text}) for text in (*found, *missed)]
    matches = RuleMatcher(LabelSet([Label("x", rule=rule)])).match(records)
    assert matches.rule_in_text[:, 0].tolist() == [True] * len(found) + [False] * len(missed)
    assert (matches.rule_in_title == matches.rule_in_text).all()


@pytest.mark.parametrize(
    ("rule", "in_title", "in_text", "excluded"),
    [
        ("机翼", True, True, False),
        ("折叠", False, True, False),
        ("TI=折叠", False, False, False),
        ("AB=折叠", False, True, False),
        ("TI=机翼 AND AB=折叠", True, True, False),
        ("机翼 NOT 折叠", True, False, True),
        ("NOT 电池", False, True, False),
        ("波音", False, False, False),
        ("机翼 AND PA=波音 AND IPC=B64C3", True, True, False),
        ("机翼 NOT MIPC=B64C3", True, True, False),
        ("翼可 OR 机翼 NEAR/9 折叠", False, False, False),
    ],
)
def test_fields(rule, in_title, in_text, excluded):
    matches = match(patent("机翼", "可折叠", ("B64D1/00", "B64C3/56"), assignee="波音公司"), rule=rule)
    assert [each.item() for each in astuple(matches)[:3]] == [in_title, in_text, excluded]


@pytest.mark.parametrize(
    ("code", "covered"),
    [
        *((code, True) for code in ("B", "B64", "B64D", "B64D27", "B64D27/00", "B64D27/24", "B64D27/245")),
        *((code, False) for code in ("B64C", "B64D2", "B64D271", "B64D27/26", "B64D27/2451")),
    ],
)
def test_a_code_covers_those_below_it(code, covered):
    main, other = (patent("a", codes=codes) for codes in [("B64D27/245",), ("H02K1/00", "B64D27/245")])
    assert (match(main, codes=(code,)).points.item(), match(other, codes=(code,)).points.item()) == (
        3 * covered,
        covered,
    )


def test_the_rules_alone_answer_by_their_points():
    labels = LabelSet(
        [
            Label("battery", rule="电池 NOT 太阳能", codes=("H01M",), keywords=("充电",), parent="energy"),
            Label("solar", keywords=("太阳能", "光伏"), parent="energy"),
            Label("wing", rule="机翼"),
        ],
        [Label("energy", rule="能源")],
    ).with_none_fits()
    records = [
        patent("电池", "机翼", ("H01M10/05",)),
        patent("太阳能充电", "光伏能源"),
        patent("机翼", "充电"),
        patent("起落架"),
        patent(),
    ]
    matcher = RuleMatcher(labels)
    matches = matcher.match(records)
    assert matches.points.tolist() == [[6, 0, 1, 0], [1, 4, 0, 0], [1, 0, 3, 0], [0] * 4, [0] * 4]
    assert matches.keywords_in_text[1].tolist() == [1, 2, 0, 0]
    assert matches.answers(multi_label=False).argmax(axis=1).tolist() == [0, 1, 2, 3, 3]
    assert np.argwhere(matches.answers(multi_label=True)).tolist() == [[0, 0], [0, 2], [1, 1], [2, 0], [2, 2]]
    assert matcher.evidence(records[:2], [[0], [1, 2]]) == [
        [(["电池"], ["H01M10/05"], [])],
        [(["能源"], [], ["太阳能", "光伏"]), ([], [], [])],
    ]
    assert matcher.match([]).points.shape == (0, 4)
    assert not matcher.match([patent()]).points.any()


def test_the_evidence_has_only_the_terms_by_which_the_rule_holds():
    matcher = RuleMatcher(LabelSet([Label("x", rule="(a AND b) OR (c NOT d) OR e NEAR/1 f")]))
    assert matcher.evidence([patent("a c", "e x x f")], [[0]])[0][0].rule == ["c"]


def test_wildcards_and_nearness_do_not_backtrack():
    rule = "a*a*a*a*a*a*b OR 电*电*电*电*机 OR (" + " NEAR/99 ".join("电" * 20) + " NEAR/9 机)"
    assert not match(
        patent("a" * 20_000 + "bc", "电" * 5_000 + "，" + "池" * 99 + "机"), rule=rule
    ).points.any()


TOKENS = ["电", "池", "机", "x", "y"]


def random_rule(rng, depth):
    def term():
        return '"' + " ".join(rng.choices(TOKENS, k=rng.choice([1, 1, 2]))) + '"'

    def side():
        return term() if rng.random() < 0.7 else f"({term()} OR {term()})"

    if depth and rng.random() < 0.7:
        parts = [random_rule(rng, depth - 1) for _ in range(2)]
        return "(" + rng.choice([" AND ", " OR ", " NOT ", " OR NOT "]).join(parts) + ")"
    chain = side() + "".join(
        f" ({rng.randint(0, 2)}{rng.choice('NW')}) {side()}" for _ in range(rng.randint(0, 2))
    )
    return f"{rng.choice(['', '', 'TI=', 'AB=', 'PA='])}({chain})"


def naive_holds(node, fields):
    """Tries every choice of occurrences."""

    def spans(part):
        if isinstance(part, Or):
            return [span for each in part.parts for span in spans(each)]
        words = part.text.split()
        return [
            (role, at, at + len(words))
            for role in (("title", "abstract") if part.scope == "text" else (part.scope,))
            for at in range(len(fields[role]))
            if fields[role][at : at + len(words)] == words
        ]

    def is_near(left, right, gap):
        orders = [(left, right)] + [(right, left)] * (not gap.is_ordered)
        return left[0] == right[0] and any(
            a[2] <= b[1] and sum(each != "," for each in fields[a[0]][a[2] : b[1]]) <= gap.most
            for a, b in orders
        )

    match node:
        case Term():
            return bool(spans(node))
        case Not():
            return not naive_holds(node.part, fields)
        case Near():
            return any(
                all(map(is_near, each, each[1:], node.gaps)) for each in product(*map(spans, node.parts))
            )
    return (all if isinstance(node, And) else any)(naive_holds(part, fields) for part in node.parts)


@pytest.mark.parametrize("seed", range(10))
def test_the_matcher_agrees_with_a_naive_one_in_any_batch(seed, monkeypatch):
    rng = random.Random(seed)
    rules = [random_rule(rng, 3) for _ in range(25)]
    rows = [
        {role: rng.choices([*TOKENS, ","], k=rng.randint(1, 8)) for role in ("title", "assignee", "abstract")}
        for _ in range(20)
    ]
    records = [Record("", {role: " ".join(words) for role, words in row.items()}) for row in rows]
    matcher = RuleMatcher(LabelSet(Label(str(at), rule=rule) for at, rule in enumerate(rules)))
    together = matcher.match(records)
    assert together.rule_in_text.tolist() == [
        [naive_holds(parse_rule(rule), row) for rule in rules] for row in rows
    ]
    assert 0.1 < together.rule_in_text.mean() < 0.9
    monkeypatch.setattr("pairgen.rules.matcher._INDEX_CHARACTERS", 1 + 20 * seed)
    assert all(map(np.array_equal, astuple(matcher.match(records)), astuple(together)))
