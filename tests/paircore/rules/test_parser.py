"""How rules are read, and what is said of a wrong one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.rules.parser import any_of, edited_rule, parse_rule, positive_terms, split_rule
from paircore.rules.tree import And, Gap, Near, Not, Or, Term

A, B, C = map(Term, "abc")


@pytest.mark.parametrize(
    ("rule", "tree"),
    [
        ("a OR b AND c", Or((A, And((B, C))))),
        ("a or b not c", Or((A, And((B, Not(C)))))),
        ("(a OR b) AND NOT c", And((Or((A, B)), Not(C)))),
        ("a ANDNOT b", And((A, Not(B)))),
        ("NOT a AND b", And((Not(A), B))),
        ("a; b, NOT c", And((Or((A, B)), Not(C)))),
        ("a AND b NEAR/2 c", And((A, Near((B, C), (Gap(2, False),))))),
        ("fuel cell OR “wear and tear”", Or((Term("fuel cell"), Term("wear and tear")))),
        (
            "android OR note OR oracle OR nearly",
            Or(tuple(map(Term, ["android", "note", "oracle", "nearly"]))),
        ),
        ("VTOL飞行器 OR hybrid VTOL", Or((Term("VTOL飞行器"), Term("hybrid VTOL")))),
        ("TI=(a OR AB:b) AND c", And((Or((Term("a", "title"), Term("b", "abstract"))), C))),
        ("pa = Airbus SAS", Term("Airbus SAS", "assignee")),
        ("IPC=(b64d 27/24 or H02K*)", Or((Term("B64D27/24", "code"), Term("H02K", "code")))),
        ("MIPC:B64", Term("B64", "main code")),
        ('H01M10 OR "F35B"', Or((Term("H01M10", "code"), Term("F35B")))),
    ],
)
def test_a_rule_means_what_it_does_in_a_patent_database(rule, tree):
    assert parse_rule(rule) == tree


@pytest.mark.parametrize(
    "rule",
    [
        "ＴＩ＝（电池 ＯＲ 充电）ＮＯＴ 光伏",
        "ti:(电池or充电)not光伏。",
        "标题=【“电池” Or 「充电」】\nAND NOT TIAB=光伏",
        "TTL：(电池、充电) not TI/AB=(光伏)",
    ],
)
def test_spellings_of_one_rule(rule):
    assert parse_rule(rule) == parse_rule("TI=(电池 OR 充电) NOT 光伏")


@pytest.mark.parametrize(
    ("operators", "gap"),
    [
        ("NEAR/3 near3 W/3 $W3 $w3 (3N) (3n)", Gap(3, False)),
        ("(3W) PRE/3 $PRE3 ADJ3", Gap(3, True)),
        ("ADJ (W)", Gap(0, True)),
        ("NEAR", Gap(10, False)),
    ],
)
def test_nearness_operators(operators, gap):
    for operator in operators.split():
        assert parse_rule(f"a {operator} b") == Near((A, B), (gap,))
        assert parse_rule(f"电{operator}机") == Near((Term("电"), Term("机")), (gap,))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a AND (b OR c", r"bracket at character 7 .* never closed"),
        ("a OR b) AND c", r"bracket at character 7 .* never opened"),
        ('a OR "b c', "quotation mark at character 6"),
        ("a AND", "term is missing at its end"),
        ("a OR OR b", "term is missing at character 6"),
        ("a AND ()", "term is missing"),
        ("电池 XOR 充电", "operator 'XOR'"),
        ("battery ADN charger", "operator 'ADN'"),
        ("电池 adn 充电", "operator 'adn'"),
        ("battery && charger", "operator '&&'"),
        ("电池+充电", r"operator '\+'"),
        ("a AND PD>2020", "operator '>'"),
        ("a NEAR/x b", "operator 'NEAR/x'"),
        ("电池 与 充电", "operator '与'"),
        ("battery -solar", "operator '-solar'"),
        ("a $SEN b", r"operator '\$SEN'"),
        ("电池 充电", "operator is missing"),
        ("(a OR b) SAME (c)", "operator is missing or unknown at character 10"),
        ("XY=a", "field 'XY' is unknown"),
        ("a OR =b", "follows no field"),
        ("IPC=B6", "'B6' is no IPC or CPC code"),
        ("IPC=(B64D OR 电池)", "'电池' is no IPC or CPC code"),
        ("a OR *", "no letter or digit"),
        ("(a AND b) NEAR/3 c", "has AND, NOT or a code on one side"),
        ("a NEAR/100 b", "over 99"),
        ("a*a*a*a*a*a*a*b", "more than 6 wildcards"),
        pytest.param("(" * 5000 + "a" + ")" * 5000, "over 30 deep", id="brackets"),
        pytest.param("NOT " * 4000 + "a", "over 30 deep", id="nots"),
        pytest.param("a OR " * 4000 + "b", "limit is 20,000", id="long"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(rule, message):
    with pytest.raises(DataError, match=message):
        parse_rule(rule)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from([*"a电()\"'*=:; \n$-", " OR ", " NOT ", " NEAR/2 ", "TI=", "IPC=", "B64D"])))
def test_any_text_is_a_rule_or_a_clear_error(pieces):
    try:
        tree = parse_rule(text := "".join(pieces))
    except DataError as error:
        assert str(error).endswith(".")
    else:
        assert parse_rule(f"({text})") == tree


def test_positive_terms_leave_out_exclusions_owners_and_codes():
    rule = "(batter* OR TI=电池) AND IPC=H01M AND PA=Airbus NOT (solar NOT storage)"
    assert positive_terms(rule) == ("batter", "电池", "storage")
    assert positive_terms("") == ()


@pytest.mark.parametrize(
    "cell",
    [
        "salt and pepper; not",
        "ANDROID, NOTE",
        "near field",
        '"AND gate"',
        "AB: x",
        "tungsten (W) wire; LED (3W)",
    ],
)
def test_keywords_are_no_rule_without_an_operator_in_capitals(cell):
    assert split_rule(cell) == ""


@pytest.mark.parametrize(
    ("cell", "rule"),
    [
        ("（电池 or 充电）NOT 光伏", "(电池 OR 充电) NOT 光伏"),
        ("salt and pepper; sugar NOT cane", '"salt and pepper" OR (sugar NOT cane)'),
        ("电池\n充电\nNOT 光伏", "(电池 OR 充电) NOT 光伏"),
        ("(a OR\nb)\nAND c", "(a OR b) AND c"),
        ("a AND\nNOT b", "a NOT b"),
        ("(a OR b)\nNOT c", "(a OR b) NOT c"),
    ],
)
def test_keywords_that_are_a_rule(cell, rule):
    assert parse_rule(split_rule(cell)) == parse_rule(rule)


def test_an_edit_leaves_the_rules_that_were_merged_in():
    merged = any_of(["a NOT b", "", "c", "c"])
    assert parse_rule(merged) == Or((And((A, Not(B))), C))
    assert edited_rule(merged, "c", "d") == "(a NOT b) OR (d)"
    assert parse_rule(edited_rule(merged, "a NOT b", "")) == C
    assert parse_rule(edited_rule(merged, "c", "")) == And((A, Not(B)))
    assert (edited_rule("a", "a", "b"), edited_rule("a", "", "b")) == ("b", "(b) OR (a)")
