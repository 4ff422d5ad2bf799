import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelpair.reports.scorecard import GivenAnswers, Scorecard
from paircore.labels import Label, LabelSet
from paircore.predictions import Candidate, Prediction
from paircore.records import Record
from tests.tiny import multi_label_rows, single_label_rows

TREE = LabelSet(
    [Label("a1", parent="A"), Label("a2", parent="A"), Label("b1", parent="B"), Label("c")],
    [Label("A"), Label("B")],
)


def row(*truth):
    return Record("7", {"text": "words"}, truth)


def answer(*labels, score=0.5, **rest):
    return Prediction("7", list(labels), [Candidate(label, score) for label in labels], "recall", **rest)


def scored(pairs):
    scorecard = Scorecard(TREE, dict.fromkeys(TREE.ids, 1), multi_label=False)
    for truth, guess in pairs:
        scorecard.add(row(truth), answer(guess))
    return scorecard.report()


def evaluated(cli, write_rows, tmp_path, training, tested, *options):
    cli("train", write_rows(training), "-o", tmp_path / "model", "--preset", "fast")
    arguments = [tmp_path / "model", write_rows(tested, "test.jsonl"), *options, "-o"]
    outcome = cli("evaluate", *arguments, tmp_path / "evaluated.jsonl", "--json")
    assert cli("predict", *arguments, tmp_path / "predicted.jsonl").status == 0
    written, predicted = (
        list(map(json.loads, (tmp_path / name).read_bytes().splitlines()))
        for name in ("evaluated.jsonl", "predicted.jsonl")
    )
    assert [each["labels"] for each in written] == [each["labels"] for each in predicted]
    return json.loads(outcome.out), written, outcome.err


def test_a_sibling_is_wrong_at_the_bottom_and_right_at_the_top():
    report = scored([("a1", "a2"), ("a1", "a2"), ("a2", "a1"), ("a1", "b1"), ("c", "c")])
    assert [(each["level"], each["labels"], each["accuracy"]) for each in report["levels"]] == [
        (1, 2, 0.8),
        (2, 3, 0.2),
    ]
    assert [tuple(each.values()) for each in report["confusions"]] == [
        ("a1", "a2", 2),
        ("a2", "a1", 1),
        ("a1", "b1", 1),
    ]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(*[st.sampled_from(TREE.ids)] * 2), min_size=1, max_size=20))
def test_a_higher_level_is_never_less_accurate_and_every_mistake_is_a_confusion(pairs):
    report = scored(pairs)
    top, bottom = report["levels"]
    assert top["accuracy"] >= bottom["accuracy"] == report["accuracy"]
    assert sum(each["rows"] for each in report["confusions"]) == sum(one != other for one, other in pairs)


def test_a_parent_is_right_above_a_true_label_and_a_declined_row_only_costs_coverage():
    answers = GivenAnswers(TREE, multi_label=False)
    answers.add(row("a2"), answer("A", review=False), answer("a1"))
    answers.add(row("b1"), answer("A", review=False), answer("a1"))
    answers.add(row("c"), answer("c", review=False), answer("c"))
    answers.add(row("c"), answer(review=True, doubt="no_fit"), answer("b1"))
    assert answers.at_precision() == {"precision": 2 / 3, "coverage": 0.75, "share_no_fit": 0.25}
    assert answers.of_parents() == {"share": 0.5, "precision": 0.5}


@pytest.mark.parametrize("multi", [False, True])
def test_precision_and_coverage_are_those_of_what_predict_gives(cli, write_rows, tmp_path, multi):
    training, tested = (
        multi_label_rows(60, seed) if multi else single_label_rows(120, seed, noise=0.5) for seed in (0, 1)
    )
    report, rows, _ = evaluated(cli, write_rows, tmp_path, training, tested, "--precision", 0.8)
    right = [label in each["truth"] for each in rows for label in each["labels"]]
    assert report["precision"] == pytest.approx(sum(right) / len(right))
    assert report["coverage"] == pytest.approx(sum(not each["review"] for each in rows) / len(rows))
    assert multi or (report["coverage"] < 1 and report["precision"] > report["accuracy"])

    plain = json.loads(cli("evaluate", tmp_path / "model", tmp_path / "test.jsonl", "--json").out)
    assert "coverage" not in plain
    assert plain.items() <= report.items()
    assert sum(each["rows"] * each["score"] for each in plain["calibration"]["bins"]) == pytest.approx(
        sum(each["candidates"][0]["score"] for each in rows)
    )


def test_a_target_out_of_reach_has_no_precision(cli, write_rows, tmp_path):
    rows = single_label_rows(16)
    report, _, said = evaluated(cli, write_rows, tmp_path, rows, rows, "--precision", 0.999)
    assert (report["target_supported"], report["precision"], report["coverage"]) == (False, None, 0)
    assert "can't be reached" in said


def test_cv_keeps_the_hierarchy_in_every_fold(cli, write_rows):
    parents = {"电池": "电", "通信": "电", "医疗": "生", "农机": "生", "电": "", "生": ""}
    table = write_rows([{"id": label, "parent": parent} for label, parent in parents.items()], "labels.jsonl")
    rows = write_rows(single_label_rows(80, noise=0.6))
    options = ["--labels", table, "--preset", "fast", "--folds", 2, "--precision", 0.8]
    report = json.loads(cli("cv", rows, *options, "--json").out)
    top, bottom = report["levels"]
    assert (top["labels"], bottom["labels"], report["folds"]) == (2, 4, 2)
    assert top["accuracy"] > bottom["accuracy"] == report["accuracy"]
    assert f"coverage {report['coverage']:.1%}" in cli("cv", rows, *options).out
