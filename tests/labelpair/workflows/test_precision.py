"""Answers at a given precision, and parents as answers, as Python and the command line give them."""

import csv
import json
import random
from dataclasses import replace

import numpy as np
import pytest

import labelpair
from paircascade.abstention.precision import ThresholdFitter
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, text_about

NOISY = single_label_rows(1000, seed=1, noise=0.6)


@pytest.fixture(scope="module")
def noisy():
    return labelpair.train(single_label_rows(600, noise=0.6), preset="fast")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    (folder / "labels.csv").write_text(
        "id,name,parent\nE,电学,\nL,生命,\n电池,,E\n通信,,E\n医疗,,L\n农机,,L\n", encoding="utf-8"
    )
    rows = single_label_rows(200, noise=0.2)
    labelpair.train(rows, labels=folder / "labels.csv", preset="fast").save(folder / "model")
    return folder / "model"


def precision_of(predictions, rows):
    pairs = zip(predictions, rows, strict=True)
    return np.mean([each.labels == [row["label"]] for each, row in pairs if each.labels])


@pytest.mark.parametrize("target", [0.75, 0.8])
def test_answers_have_the_precision_and_the_other_rows_keep_their_candidates(noisy, target):
    plain, aimed = noisy.predict(NOISY), noisy.predict(NOISY, precision=target)
    assert precision_of(plain, NOISY) < 0.72
    assert precision_of(aimed, NOISY) == pytest.approx(target + 0.04, abs=0.05)
    for before, after in zip(plain, aimed, strict=True):
        assert after == replace(
            before, labels=[] if after.review else before.labels, review=after.review, doubt=after.doubt
        )
        assert before.doubt == "no_fit" or list(before.to_dict()) == ["id", "labels", "candidates", "stage"]


def test_a_text_that_fits_no_label_is_declined_however_low_the_target():
    model = labelpair.train([row for row in single_label_rows(200) if row["label"] != "农机"], preset="fast")
    texts = [text_about(["电池"], random.Random(0)), TOPICS["农机"], "伞和雨", ""]
    assert [(each.labels, each.doubt) for each in model.predict(texts, precision=0.3)] == [
        (["电池"], None),
        ([], "no_fit"),
        ([], "no_fit"),
        ([], "no_text"),
    ]


def test_several_labels_and_none():
    model, rows = labelpair.train(multi_label_rows(300), preset="fast"), multi_label_rows(150, seed=1)
    answered = [
        (each, row)
        for each, row in zip(model.predict(rows, precision=0.9), rows, strict=True)
        if not each.review
    ]
    assert {len(each.labels) for each, _ in answered} >= {0, 1, 2}
    assert np.mean([label in row["labels"] for each, row in answered for label in each.labels]) >= 0.9


def test_a_target_out_of_reach_is_told(noisy):
    with pytest.warns(
        UserWarning, match=r"0\.999 can't be reached: the model's 600 held-out rows support 0\.[89]"
    ):
        predictions = noisy.predict(NOISY[:50], precision=0.999)
    assert {(each.review, len(each.labels), len(each.candidates) > 2) for each in predictions} == {
        (True, 0, True)
    }


@pytest.mark.parametrize("precision", [0, -0.1, 90, float("nan"), "0.9"])
def test_a_precision_is_a_share(noisy, precision):
    with pytest.raises(labelpair.SettingsError, match="Give a share"):
        noisy.predict(["针管"], precision=precision)


@pytest.mark.parametrize("mode", ["auto", "always", "never"])
def test_the_whole_cascade_in_every_mode(model, mode):
    rows = single_label_rows(300, seed=1, noise=0.5)
    predictions = model.predict(rows, rerank=mode, precision=0.9)
    assert precision_of(predictions, rows) > max(0.84, precision_of(model.predict(rows, rerank=mode), rows))
    assert predictions[:5] == [model.predict([row], rerank=mode, precision=0.9)[0] for row in rows[:5]]


def test_no_row_is_declined_at_the_first_gate(model_folder):
    folder = ModelFolder(model_folder)
    cascade = load_cascade(folder, "cpu")
    exits = [replace(each, margin=0.0) for each in cascade.recall.exits]
    hasty = replace(cascade, recall=replace(cascade.recall, exits=exits))
    records = list(read_records(single_label_rows(100, seed=1, noise=0.5)))
    aimed = ThresholdFitter.read(folder, hasty).for_precision(hasty, 0.9, "auto")
    predictions = list(aimed.predictions(records, aimed.score(records, "auto")))
    assert {(each.stage == "lexical", each.review) for each in predictions} >= {(True, False), (False, True)}
    assert not any(each.review for each in predictions if each.stage == "lexical")
    every_stage = aimed.score(records, "always", every_stage=True)
    measured = aimed.predictions(records, aimed.gated(every_stage, "auto"))
    assert [(each.labels, each.stage) for each in measured] == [
        (each.labels, each.stage) for each in predictions
    ]


def test_a_table_says_what_to_review(cli, noisy, write_rows, tmp_path):
    noisy.save(tmp_path / "model")
    outcome = cli(
        "predict", tmp_path / "model", write_rows(NOISY[:80]), "-o", tmp_path / "a.csv", "--precision", 0.8
    )
    table = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    expected = noisy.predict(NOISY[:80], precision=0.8)
    assert [row["review"] == "yes" for row in table] == [each.review for each in expected]
    assert [row["candidates"].split()[0] for row in table] == [each.candidates[0].label for each in expected]
    assert f"Marked {sum(each.review for each in expected)} " in outcome.out
    assert "of 600 held-out rows get an answer" in outcome.err


def test_a_text_between_two_siblings_gets_their_parent(cli, tree, write_rows, tmp_path):
    rng, model = random.Random(0), labelpair.load(tree)
    mixed = [text_about(["电池", "通信"], rng) for _ in range(60)]
    text, parent = next(
        pair for pair in zip(mixed, model.predict(mixed), strict=True) if pair[1].labels == ["E"]
    )
    assert (parent.paths, parent.candidates[0].label) == ([["E"]], "E")
    assert parent.candidates[0].score == pytest.approx(
        sum(each.score for each in parent.candidates[1:3]), abs=1e-5
    )
    rows = write_rows([{"text": text}, {"text": TOPICS["医疗"]}, {"text": ""}])

    def written(name, *options):
        assert cli("predict", tree, rows, "-o", tmp_path / name, *options).status == 0
        return (tmp_path / name).read_text(encoding="utf-8-sig").splitlines()

    assert [json.loads(line)["paths"] for line in written("a.jsonl")] == [[["E"]], [["L", "医疗"]], []]
    assert [row["path"] for row in csv.DictReader(written("a.csv"))] == ["E", "L > 医疗", ""]
    sheet = next(csv.DictReader(written("a.csv", "--keep-columns")))
    assert [sheet[f"labelpair_{name}"] for name in ("labels", "names", "path")] == ["E", "电学", "E"]
    assert written("a.csv", "--submission")[1] == f"1,{parent.candidates[1].label}"
