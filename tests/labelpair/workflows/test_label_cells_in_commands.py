import csv
import json
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import labelpair
from labelpair.workflows.loading.warm_start import WarmStart

INPUTS = Path(__file__).parents[2] / "inputs"
THREE = {"电池": 9, "农机": 9, "污水": 8}
RIGHT = {
    "doccano-hash.csv": THREE,
    "label-studio-choices.csv": THREE,
    "paddle-hierarchy.tsv": THREE,
    "joined-labels.csv": {"电池": 8, "光伏": 14, "手术器械": 8, "诊断设备": 8, "污水处理": 8, "废气治理": 8},
    "labels-num.csv": {"1": 8, "2": 8, "3": 8},
    "labels-zw.csv": {"电池": 8, "B": 8, "C": 8},
    "labels-trad.csv": {"电池": 8, "B": 8, "C": 8},
    "labels-na.csv": {"A": 2, "NA": 1, "无": 1, "B": 8, "C": 8},
}
TEXTS = ["lithium battery anode", "solar panel frame", "seed drill wheel", "sewage pump filter"]


def sheet(path, cells, start=0):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(f"{TEXTS[at % 4]} {at}", cell) for at, cell in enumerate(cells, start)]
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def counts(model):
    return Counter(label for row in WarmStart.open(model).rows for label in row.labels)


def parents(model):
    return {label.id: label.parent for label in WarmStart.open(model).labels.by_id.values()}


@pytest.fixture
def run(cli):
    def succeed(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    return succeed


@pytest.fixture
def train(run, tmp_path):
    def trained(*arguments):
        run("train", *arguments, "-o", tmp_path / "m", "--preset", "fast")
        return tmp_path / "m"

    return trained


@pytest.mark.parametrize("name", RIGHT)
def test_train_inspect_and_evaluate_read_a_file_alike(run, train, name):
    model = train(INPUTS / name)
    assert counts(model) == RIGHT[name]
    assert json.loads(run("inspect", INPUTS / name, "--json").out)["label_counts"] == RIGHT[name]
    outcome = run("evaluate", model, INPUTS / name, "--json")
    assert json.loads(outcome.out)["rows"] == len(WarmStart.open(model).rows)
    assert "does not know" not in outcome.err


def test_parents_in_paths_become_headings(train):
    labels = WarmStart.open(train(INPUTS / "paddle-hierarchy.tsv")).labels
    assert {labels.path(each) for each in labels.ids} == {
        ("能源", "电池"),
        ("农业", "农机"),
        ("环保", "污水"),
    }


def test_cousins_keep_their_ids_in_later_files(run, train, tmp_path):
    model = train(sheet(tmp_path / "1.csv", ["a##x", "b##x", "a##y", "b##z"] * 2))
    train(sheet(tmp_path / "2.csv", ["b##x", "b##y"], start=20), "--from", model)
    run("labels", "add", model, "--examples", sheet(tmp_path / "3.csv", ["c,c##z", "a##y"], start=40))
    assert counts(model) == {"a##x": 2, "b##x": 3, "y": 3, "z": 2, "b##y": 1, "c##z": 1}
    assert [parents(model)[each] for each in ("y", "b##y", "c##z", "c")] == ["a", "b", "c", ""]


def test_a_path_is_read_after_its_parent_and_child_are_renamed(run, train, tmp_path):
    rows = sheet(tmp_path / "1.csv", ["a##x", "b##x", "a##y", "b##z"] * 2)
    model = train(rows)
    for old, new in (("a", "top"), ("y", "why"), ("b##x", "bx")):
        run("labels", "rename", model, old, new)
    assert counts(train(rows, "--from", model)) == {"a##x": 2, "bx": 2, "why": 2, "z": 2}
    assert parents(model)["a##x"] == parents(model)["why"] == "top"


def test_one_added_label_takes_its_rows_and_its_parent_from_paths(run, train, tmp_path):
    model = train(sheet(tmp_path / "1.csv", ["a##x", "a##y"] * 3))
    run("labels", "add", model, "w", "--examples", sheet(tmp_path / "2.csv", ["b,b##w", "c##v", "null"], 20))
    assert counts(model) == {"x": 3, "y": 3, "w": 1}
    assert parents(model) == {"a": "", "x": "a", "y": "a", "b": "", "w": "b"}


def test_dev_rows_are_read_by_the_training_labels(run, tmp_path):
    rows = sheet(tmp_path / "1.csv", ["1", "电池", "1;电池"] * 3)
    dev = sheet(tmp_path / "dev.csv", ["1.0、電池", "null"], start=20)
    outcome = run("train", rows, "--dev", dev, "-o", tmp_path / "m", "--preset", "fast")
    assert "Left out 1 of the dev rows, which have no label" in outcome.err


def test_a_table_saved_by_pandas_has_whole_numbers(train, tmp_path):
    table = pd.DataFrame({"id": [1.0, 2.0, 3.0], "name": ["energy", "cell", "solar"], "parent": [None, 1, 1]})
    table.to_csv(tmp_path / "table.csv", index=False, na_rep="NaN")
    model = train(sheet(tmp_path / "1.csv", ["2", "3.0"] * 3), "--labels", tmp_path / "table.csv")
    assert parents(model) == {"1": "", "2": "1", "3": "1"}


def test_a_model_whose_labels_have_a_decimal_point_keeps_them(run, train, tmp_path):
    texts, model = [f"{TEXTS[at % 2]} {at}" for at in range(8)], tmp_path / "m"
    labelpair.Classifier(preset="fast").fit(texts, ["1.0", "2.0"] * 4).model_.save(model)
    rows = sheet(tmp_path / "1.csv", ["1.0", "2"], start=20)
    assert json.loads(run("evaluate", model, rows, "--json").out)["accuracy"] == 1
    (tmp_path / "table.csv").write_text("id,name\n1.0,cell\n2.0,solar\n")
    assert counts(train(rows, "--from", model, "--labels", tmp_path / "table.csv")) == {"1.0": 5, "2.0": 5}


def test_a_correction_may_join_labels(run, train, tmp_path):
    rows, checked = (
        sheet(tmp_path / "1.csv", ["电池", "光伏", "农机", "电池;农机"] * 2),
        tmp_path / "checked.csv",
    )
    run("predict", train(rows), rows, "-o", checked, "--keep-columns")
    frame = pd.read_csv(checked, dtype=str)
    frame.loc[0, "labelpair_correction"] = "電池、光伏；农机"
    frame.to_csv(checked, index=False)
    assert counts(train(checked, "--from", tmp_path / "m")) == {"电池": 4, "光伏": 3, "农机": 5}


def test_a_row_with_a_missing_value_is_still_to_be_labelled(run, train, tmp_path):
    model = train(sheet(tmp_path / "1.csv", ["a", "b"] * 3))
    pool = sheet(tmp_path / "pool.csv", ["null", "a", "#N/A", "NA"], start=20)
    run("suggest", model, pool, "-o", tmp_path / "next.csv")
    assert sorted(pd.read_csv(tmp_path / "next.csv")["text"]) == [f"{TEXTS[0]} 20", f"{TEXTS[2]} 22"]


def test_inspect_tells_of_an_ambiguous_cell_that_train_refuses(cli, run, tmp_path):
    rows = sheet(tmp_path / "1.csv", ["a", "b", "a;c"])
    assert "--label-sep" in json.loads(run("inspect", rows, "--json").out)["warnings"][0]
    outcome = cli("train", rows, "-o", tmp_path / "m", "--preset", "fast")
    assert outcome.status != 0
    assert "'c' is never a label by itself" in " ".join(outcome.err.split())


def test_a_data_frame_is_read_like_a_file():
    frame = pd.DataFrame({"text": [*TEXTS, "wind"], "label": [1.0, "2.0", "1,2", {"choices": ["2"]}, "None"]})
    with pytest.warns(UserWarning, match="Left out 1 of the training rows"):
        assert labelpair.train(frame, preset="fast").labels == ["1", "2"]


@pytest.mark.filterwarnings("ignore:.*count as two labels")
@pytest.mark.parametrize(
    "classes", [["a", "b", "a;b", "a##b"], ["1", "1.0", "None", "#N/A"], ["电池", "電池", "电池\u200b", "NA"]]
)
def test_the_estimator_keeps_the_classes_of_y(classes):
    texts = [f"{TEXTS[at % 4]} {at}" for at in range(12)]
    estimator = labelpair.Classifier(preset="fast").fit(texts, classes * 3)
    assert sorted(estimator.model_.labels) == sorted(classes)
    assert estimator.predict(TEXTS).tolist() == classes


def test_the_estimators_classes_may_spell_or_name_a_tables_labels(tmp_path):
    (tmp_path / "table.csv").write_text("id,name\n1.0,cell\n2.0,solar\n")
    estimator = labelpair.Classifier(preset="fast", labels=tmp_path / "table.csv")
    estimator.fit([f"{TEXTS[at % 2]} {at}" for at in range(8)], ["1.0", "solar"] * 4)
    assert estimator.predict(TEXTS[:2]).tolist() == ["1.0", "solar"]
