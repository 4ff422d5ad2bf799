"""A model's dev rows are tagged but never learnt from, whichever command comes next."""

import pytest

import labelpair
from paircascade.storage.save import read_dev_rows
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, wordy_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = wordy_rows(40, 0)
TRAINING, DEV, OTHERS = ROWS[:16], ROWS[16:32], ROWS[32:]


def dev_ids(model, path):
    model.save(path / "model")
    return [row.id for row in read_dev_rows(ModelFolder(path / "model"))]


def test_suggest_does_not_ask_for_them_again():
    model = labelpair.train(TRAINING, dev=DEV, preset="fast")
    pool = [{"id": row["id"], "text": row["text"]} for row in ROWS]
    assert set(labelpair.suggest(pool, model=model, count=40)["id"]) == {row["id"] for row in OTHERS}


def test_evaluate_says_that_the_thresholds_were_fitted_on_them():
    with pytest.warns(UserWarning, match="16 of the rows are among the model's dev rows"):
        report = labelpair.train(TRAINING, dev=DEV, preset="fast").evaluate(DEV + OTHERS)
    assert report["rows"] == 24


def test_one_that_becomes_an_example_is_no_longer_held_out(tmp_path):
    model = labelpair.train(TRAINING, dev=DEV, preset="fast").add_labels(examples=DEV[:3])
    assert dev_ids(model, tmp_path) == [row["id"] for row in DEV[3:]]


def test_those_of_a_label_that_becomes_a_heading_are_left_out(tmp_path):
    first, second, *_ = TOPICS
    model = labelpair.train(labels=[{"id": each} for each in TOPICS], dev=DEV, preset="fast")
    model.rename_label(second, parent=first)
    assert dev_ids(model, tmp_path) == [row["id"] for row in DEV if row["label"] != first]
