import json
import random
from pathlib import Path

import pytest

import labelpair
from labelpair.reports.model_card import ModelCard
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, wordy_rows

RELEASED = Path(__file__).parents[2] / "released"
# Their labels are drawn at random, so only a model that has learnt a row can get it right.
ROWS = [
    {
        "id": row["id"],
        "text": row["text"] * 3,
        "label": random.Random(number).choice(list(TOPICS)),
        "kin": f"f{number}",
    }
    for number, row in enumerate(wordy_rows(80, 0))
]
NEW = [row | {"kin": ""} for row in wordy_rows(12, 1)]


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast") / "model"
    labelpair.train(ROWS, preset="fast", group_col="kin").save(folder)
    return folder


def test_learnt_rows_and_their_copies_and_families_are_left_out(cli, fast, write_rows, tmp_path):
    copy, relative = ROWS[1] | {"text": ROWS[1]["text"] + "。", "kin": ""}, NEW[0] | {"kin": "f2"}
    rows = write_rows([ROWS[0], copy, relative, *NEW[1:]])
    outcome = cli("evaluate", fast, rows, "--json", "--report", tmp_path / "r.html", "-o", tmp_path / "r.csv")
    assert "Left out 3 of the rows" in outcome.err
    assert "Left out 3 of the rows" in (tmp_path / "r.html").read_text("utf-8")
    assert len((tmp_path / "r.csv").read_bytes().splitlines()) == 1 + 11
    alone = labelpair.load(fast).evaluate(NEW[1:])
    assert alone["overlap"] == {"left_out": 0, "held_out": False}
    assert json.loads(outcome.out) == alone | {"overlap": {"left_out": 3, "held_out": False}}


def test_the_training_file_is_measured_by_its_held_out_predictions(cli, fast, write_rows):
    model = labelpair.load(fast)
    assert (
        sum(each.labels == [row["label"]] for each, row in zip(model.predict(ROWS), ROWS, strict=True)) > 70
    )
    with pytest.warns(UserWarning, match="held-out predictions"):
        report = model.evaluate(ROWS[::-1])
    assert (report["rows"], report["overlap"]) == (80, {"left_out": 0, "held_out": True})
    assert report["accuracy"] == ModelCard.read(ModelFolder(fast)).report["accuracy"] < 0.5
    assert "On 80 held-out training rows" in cli("evaluate", fast, write_rows(ROWS)).out


@pytest.mark.filterwarnings("ignore:The model learnt from all")
def test_the_files_own_labels_are_the_truth():
    rows = single_label_rows(40)
    model = labelpair.train(rows, preset="fast")
    assert model.evaluate(rows)["accuracy"] == 1
    assert model.evaluate([row | {"label": "电池"} for row in rows[:8]])["accuracy"] == 0.25


@pytest.mark.filterwarnings("ignore:The model learnt from all")
def test_held_out_predictions_serve_every_stage_and_a_precision(model):
    report = model.evaluate(single_label_rows(200, noise=0.5), precision=0.8)
    assert report["overlap"]["held_out"]
    assert report["stages"]["rerank"]["accuracy"] == pytest.approx(report["accuracy"], abs=0.05)
    assert report["precision"] >= 0.8
    rows = multi_label_rows(60)
    assert 0.8 < labelpair.train(rows, preset="fast").evaluate(rows)["micro_f1"] <= 1


def test_a_released_model_has_them_too(cli):
    report = json.loads(cli("evaluate", RELEASED / "models/fast", RELEASED / "export.csv", "--json").out)
    assert report["overlap"]["held_out"]
    assert report["accuracy"] == ModelCard.read(ModelFolder(RELEASED / "models/fast")).report["accuracy"]


def test_relatives_alone_measure_nothing(fast):
    with pytest.raises(labelpair.DataError, match="family or group of a training row"):
        labelpair.load(fast).evaluate([row | {"kin": "f1"} for row in NEW])
