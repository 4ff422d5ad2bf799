import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import labelpair
from paircascade.storage.load import load_cascade
from paircascade.storage.save import HELD_OUT, read_held_out
from paircore.io.read.records import read_records
from paircore.store.model_folder import ModelFolder, seal
from tests.tiny import TOPICS, single_label_rows

ROWS = single_label_rows(30, seed=1, noise=0.5)


@pytest.fixture
def copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "copy")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_saved_model_predicts_the_same_even_when_saved_onto_itself(model, tmp_path):
    model.save(tmp_path / "again")
    labelpair.load(tmp_path / "again").save(tmp_path / "again")
    reloaded = labelpair.load(tmp_path / "again", device="cpu")
    assert reloaded.predict(ROWS, rerank="always") == model.predict(ROWS, rerank="always")


def test_the_folder_holds_both_devices_graphs_the_rows_and_no_pickle(model_folder):
    assert {path.suffix for path in model_folder.iterdir()} == {".json", ".jsonl", ".safetensors", ".onnx"}
    graphs = {path.name for path in model_folder.glob("*.onnx")}
    assert graphs == {
        f"{part}.{precision}.onnx" for part in ("text", "reranker") for precision in ("int8", "float16")
    }
    assert len((model_folder / "rows.jsonl").read_bytes().splitlines()) == 200


def test_the_gpus_graphs_agree_with_the_cpus(model_folder):
    cascades = [
        load_cascade(ModelFolder(model_folder), "cpu", precision) for precision in ("int8", "float16")
    ]
    int8, float16 = (each.probabilities(each.score(list(read_records(ROWS)), "always")) for each in cascades)
    assert 0 < np.abs(int8 - float16).max() < 0.03


def test_predicting_imports_neither_torch_nor_transformers(model_folder):
    program = (
        "import sys, labelpair, labelpair.cli\n"
        f"print(labelpair.load({str(model_folder)!r}).predict(['a'], rerank='always')[0].stage)\n"
        "print(sorted({'torch', 'transformers', 'onnx', 'jieba', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["rerank", "[]"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "text.int8.onnx").write_bytes(b"cut"), "text.int8.onnx does not match"),
        (lambda folder: (folder / "lexical.safetensors").unlink(), "lexical.safetensors is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "manifest.json can't be read"),
        (lambda folder: (folder / "manifest.json").write_text("[]"), "manifest.json can't be read"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a model folder"),
        (lambda folder: edit_manifest(folder, lambda each: each.pop("scorers")), "is damaged"),
        (lambda folder: edit_manifest(folder, lambda each: each.pop("columns")), "is damaged"),
        (lambda folder: edit_manifest(folder, lambda each: each["scorers"].pop()), "is damaged"),
        (lambda folder: edit_manifest(folder, lambda each: each.update(format_version=2)), "newer labelpair"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(labelpair.ModelError, match=message):
        labelpair.load(copy, device="cpu")


@pytest.mark.parametrize("scorer", [{"type": "lexical", "version": 2}, {"type": "unheard-of", "version": 1}])
def test_a_newer_scorer_is_refused(copy, scorer):
    seal(copy, ModelFolder(copy).manifest | {"scorers": [scorer]})
    with pytest.raises(labelpair.ModelError, match="newer labelpair"):
        labelpair.load(copy)


def test_a_model_is_loaded_with_the_loss_that_it_may_trade_for_speed(copy):
    assert {each.stage for each in labelpair.load(copy, max_loss=1).predict(ROWS)} == {"lexical"}
    with pytest.raises(labelpair.SettingsError, match="from 0 to 1"):
        labelpair.load(copy, max_loss=5)


@pytest.mark.parametrize("pool", [None, single_label_rows(60, seed=2)], ids=["no pool", "pool"])
def test_no_loss_turns_on_the_early_exit_beside_a_zero_shot_label(backbone, tmp_path, pool):
    table = tmp_path / "labels.csv"
    table.write_text("id,description\n" + "\n".join(map(",".join, TOPICS.items())), "utf-8")
    labelpair.train(
        [row for row in single_label_rows(80) if row["label"] != "电池"],
        labels=table,
        unlabeled=pool and [{"text": row["text"]} for row in pool],
        backbone=backbone,
        config={"rerank": {"enabled": False}},
        device="cpu",
    ).save(tmp_path / "model")
    plain, hasty = (labelpair.load(tmp_path / "model", max_loss=loss).predict(ROWS) for loss in (None, 1))
    assert {each.stage for each in hasty} == {"recall"}
    assert hasty == plain


def test_held_out_scores_are_stored_under_the_same_names_as_in_a_released_model():
    folder = ModelFolder(Path(__file__).parents[2] / "released/models/pool")
    stored, again = folder.arrays(HELD_OUT), read_held_out(folder).arrays()
    assert again.keys() == stored.keys()
    for name, array in stored.items():
        np.testing.assert_array_equal(again[name], array, strict=True)


@pytest.mark.parametrize("entry", [{"type": "packed", "version": 2}, {"type": "unheard-of", "version": 1}])
def test_a_newer_reranker_is_refused(copy, entry):
    seal(copy, ModelFolder(copy).manifest | {"reranker": entry})
    with pytest.raises(labelpair.ModelError, match="newer labelpair"):
        labelpair.load(copy)
