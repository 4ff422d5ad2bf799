import json
import random

import numpy as np
import pytest

import labelpair
from labelpair.workflows.evaluate.rule_quality import RuleQuality
from labelpair_recall.active_learning.selection import EncodedPool, Learner
from paircore.labels import Label, LabelSet
from paircore.records import Record

FILLER = [f"{one}{two}x" for one in "bcdfghklmn" for two in ("al", "em", "ir", "op", "uz")]
TABLE = [
    {"id": "cell", "rule": "battery", "codes": "H01M"},
    {"id": "wing", "keywords": "wing"},
    {"id": "gear", "description": "wheels"},
]
# The rule misses the accumulators, and takes the toys.
KINDS = [
    (8, "battery", "cell", "H01M4/00"),
    (6, "accumulator", "cell", ""),
    (8, "battery toy", None, ""),
    (10, "wing", "wing", ""),
    (8, "wheel", "gear", "H01M2/00"),
]


def records(kinds=KINDS, seed=0):
    rng = random.Random(seed)
    rows = [kind[1:] for kind in kinds for _ in range(kind[0])]
    return [
        Record(
            f"{seed}-{number}",
            {"text": " ".join([words, *rng.sample(FILLER, 5)])},
            (label,) if label else (),
            codes=(code,) if code else (),
        )
        for number, (words, label, code) in enumerate(rows)
    ]


def by_label(rows):
    labels = LabelSet([Label("cell", rule="battery", codes=("H01M",)), Label("wing", keywords=("wing",))])
    return RuleQuality(labels, rows, multi_label=False).by_label()


def test_a_rule_and_the_codes_are_measured_apart_and_words_would_mend_the_rule():
    found = by_label(records())
    assert found["cell"] == {
        "support": 14,
        "rule": {
            "matches": 16,
            "precision": 0.5,
            "recall": 8 / 14,
            "add": [{"word": "accumulator", "mends": 6, "breaks": 0}],
            "exclude": [{"word": "toy", "mends": 8, "breaks": 0}],
        },
        "codes": {"matches": 16, "precision": 0.5, "recall": 8 / 14},
    }
    perfect = {"matches": 10, "precision": 1, "recall": 1, "add": [], "exclude": []}
    assert found["wing"] == {"support": 10, "rule": perfect, "codes": None}


def test_a_few_rows_or_their_copies_are_too_little_support():
    few = records([(8, "battery", "cell", ""), (3, "accumulator", "cell", ""), (2, "battery toy", None, "")])
    found = by_label(few * 5)
    assert (found["cell"]["rule"]["add"], found["cell"]["rule"]["exclude"]) == ([], [])
    assert (found["wing"]["rule"]["precision"], found["wing"]["rule"]["recall"]) == (None, None)


@pytest.mark.parametrize("task", ["single", "multi"])
@pytest.mark.filterwarnings("ignore:If the given keywords")
def test_the_rules_alone_stand_beside_the_stages(task):
    report = labelpair.cross_validate(records(), labels=TABLE, folds=2, preset="fast", task=task)
    assert report["stages"]["rules"]["accuracy"] == 18 / 40 < report["accuracy"]
    assert list(report["rules"]) == ["cell", "wing"]


def test_a_label_that_moves_under_a_heading_gains_its_rule():
    table = [{"id": "air", "rule": "rotor"}, {"id": "wing", "parent": "air"}, {"id": "cell"}, {"id": "gear"}]
    rows, text = records(KINDS[:2] + KINDS[3:]), ["rotor"]
    moved = labelpair.train(rows, labels=table, preset="fast").rename_label("gear", parent="air")
    fresh = labelpair.train(rows, labels=[*table[:3], {"id": "gear", "parent": "air"}], preset="fast")
    assert moved.predict(text)[0].candidates == fresh.predict(text)[0].candidates


def test_a_row_is_worth_twice_as_much_where_the_rules_answer_otherwise(monkeypatch):
    rows, model = records(), labelpair.train(records(), labels=TABLE, preset="fast")
    learner = Learner(model._cascade.recall, model._cascade.labels.targets(rows), np.zeros((len(rows), 1)))
    pool = EncodedPool(records(seed=1), None, np.zeros((len(rows), 1)))
    favoured = learner.utility(pool, "entropy")
    monkeypatch.setattr("labelpair_recall.active_learning.selection._AGAINST_RULES", 1)
    factors = favoured / learner.utility(pool, "entropy")
    by_kind = {
        (record.text.split()[0], record.labels): own for record, own in zip(rows, factors, strict=True)
    }
    assert list(by_kind.values()) == [1, 2, 2, 1, 2]


def test_evaluate_shows_them_and_never_takes_learnt_keywords_for_a_rule(cli, write_rows, tmp_path):
    labelpair.train(records(), labels=TABLE, preset="fast").save(tmp_path / "model")
    rows = write_rows({"text": each.text, "label": each.labels} for each in records(seed=1))
    said = cli("evaluate", tmp_path / "model", rows, "--report", tmp_path / "page.html").out
    assert all(part in said for part in ("your rules alone", "accumulator (+6 -0)", "toy (+8 -0)"))
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(part in page for part in ("your rules alone", "OR <bdi>accumulator", "NOT <bdi>toy"))
    labelpair.train(records(), preset="fast").save(tmp_path / "plain")
    report = json.loads(cli("evaluate", tmp_path / "plain", rows, "--json").out)
    assert "rules" not in {*report, *report["stages"]}
