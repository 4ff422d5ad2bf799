"""The `labels` commands."""

import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import labelpair
from paircascade.storage.load import load_cascade
from paircascade.storage.save import HELD_OUT, read_labels, read_training_rows
from paircore.io.read.records import read_records
from paircore.store.model_folder import ModelFolder, seal
from tests.paircore.sheets import save
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, text_about, wordy_rows

ROWS, UNSEEN = single_label_rows(80), single_label_rows(40, seed=1)
OLD, NEW = ([row for row in ROWS if (row["label"] == "农机") == is_new] for is_new in (False, True))
ALL = list(TOPICS)


@pytest.fixture
def train(tmp_path):
    def run(rows, name="model", **options):
        options = options if "backbone" in options else {"preset": "fast"} | options
        labelpair.train(rows, device="cpu", **options).save(tmp_path / name)
        return tmp_path / name

    return run


@pytest.fixture
def labels(cli):
    def run(*arguments):
        outcome = cli("labels", *arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    return run


@pytest.fixture
def copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "copy")


def probabilities(folder, rows=UNSEEN, mode="never"):
    """By label."""
    cascade = load_cascade(ModelFolder(folder), "cpu")
    found = cascade.probabilities(cascade.score(list(read_records(rows)), mode))
    return dict(zip(cascade.labels.ids, found.T, strict=True))


def assert_alike(ours, theirs, within=1e-4):
    assert ours.keys() == theirs.keys()
    assert max(np.abs(ours[label] - theirs[label]).max() for label in ours) <= within


def answers(folder, rows=UNSEEN):
    return [each.labels for each in labelpair.load(folder, device="cpu").predict(rows)]


def accuracy(folder, rows):
    return np.mean([found == [row["label"]] for found, row in zip(answers(folder, rows), rows, strict=True)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_adding_a_label_gives_what_training_with_it_does(train, labels, write_rows, backbone):
    options = {"backbone": backbone, "config": {"rerank": {"enabled": False}, "export": {"cpu": "float32"}}}
    model = train(OLD, **options)
    outcome = labels("add", model, "农机", "--examples", write_rows([{"text": row["text"]} for row in NEW]))
    assert "4 labels, learnt from 80 texts (20 more)" in outcome.out
    assert_alike(probabilities(model), probabilities(train(ROWS, "whole", **options)), 1e-3)


def test_many_are_added_at_once_and_old_ones_gain_rows(train, labels, write_rows):
    model = train([row for row in ROWS[:40] if row["label"] in ALL[:2]])
    labels("add", model, "--examples", write_rows(ROWS))
    listed = json.loads(labels("list", model, "--json").out)
    assert {each["id"]: each["rows"] for each in listed} == dict.fromkeys(ALL, 20)
    assert accuracy(model, UNSEEN) == 1


def test_one_label_takes_only_its_own_rows_from_a_labelled_file(train, labels, write_rows):
    model = train(OLD)
    outcome = labels("add", model, "7", "--name", "农机", "--examples", write_rows(UNSEEN))
    assert "Left out 30 rows" in outcome.err
    assert ModelFolder(model).manifest["label_counts"]["7"] == 10


def test_an_example_that_is_a_row_already_moves_to_the_new_label(train, labels, write_rows):
    model = train([*OLD, *(row | {"label": "电池"} for row in NEW)])
    labels("add", model, "农机", "--examples", write_rows([{"text": row["text"]} for row in NEW]))
    assert ModelFolder(model).manifest["label_counts"] == dict.fromkeys(ALL, 20)


def test_a_label_is_added_from_its_keywords_alone(train, labels):
    model = train(OLD)
    labels("add", model, "farm", "--keywords", "、".join(TOPICS["农机"]))
    assert accuracy(model, [row | {"label": row["label"].replace("农机", "farm")} for row in UNSEEN]) >= 0.95


@pytest.mark.slow
def test_a_cascade_changes_without_torch_and_keeps_its_graphs(copy, write_rows):
    graphs = {name: content for name, content in contents(copy).items() if name.endswith(".onnx")}
    texts = [{"text": "".join(random.Random(seed).choices("abcdef", k=12))} for seed in range(12)]
    command = ["labels", "add", str(copy), "x1", "--examples", str(write_rows(texts[:8]))]
    program = (
        f"import sys; from labelpair.cli import app; app({command!r}, standalone_mode=False)\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert graphs.items() <= contents(copy).items()
    found = labelpair.load(copy, device="cpu").predict(texts[8:], rerank="always")
    assert [(each.labels, each.stage) for each in found] == [(["x1"], "rerank")] * 4


def test_a_new_id_changes_no_score(copy, labels):
    before = probabilities(copy, mode="always")
    labels("rename", copy, "电池", "cells")
    before["cells"] = before.pop("电池")
    assert_alike(probabilities(copy, mode="always"), before, 0)
    assert Counter(row.labels for row in read_training_rows(ModelFolder(copy)))["cells",] == 50


def test_a_new_name_is_matched(train, labels):
    model = train(ROWS)
    labels("rename", model, "通信", "--name", "斑马线")
    assert answers(model, ["斑马"]) == [["通信"]]
    assert "斑马线" in labels("list", model).out


@pytest.mark.parametrize(
    ("arguments", "merged"), [(["电池", "通信"], "通信"), (["电池", "通信", "--into", "电子"], "电子")]
)
def test_merging(copy, labels, arguments, merged):
    labels("merge", copy, *arguments)
    assert ModelFolder(copy).manifest["label_counts"] == {merged: 100, "医疗": 50, "农机": 50}
    assert accuracy(copy, [row | {"label": merged} for row in UNSEEN if row["label"] in ALL[:2]]) >= 0.9
    assert {"电池", "通信"} <= set(read_labels(ModelFolder(copy)).by_id[merged].wording.split(" / "))


def test_removing_gives_what_training_without_it_does_and_can_spare_the_model(train, labels, tmp_path):
    model = train(ROWS)
    before = contents(model)
    labels("remove", model, "农机", "-o", tmp_path / "fewer")
    assert contents(model) == before
    assert_alike(probabilities(tmp_path / "fewer"), probabilities(train(OLD, "fresh")))


def test_rows_with_several_labels(train, labels, write_rows):
    rows, unseen = multi_label_rows(150), multi_label_rows(30, seed=1)
    model = train(rows)
    labels("remove", model, "农机")
    assert len(read_training_rows(ModelFolder(model))) == 150
    assert {label for own in answers(model, unseen) for label in own} == set(ALL[:3])
    farming = [{"text": row["text"]} for row in rows if "农机" in row["labels"]]
    labels("add", model, "农机", "--examples", write_rows(farming))
    assert_alike(probabilities(model, unseen), probabilities(train(rows, "fresh"), unseen), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_keeps_the_folder_in_line(copy, labels, write_rows, seed):
    rng = random.Random(seed)
    for step in range(6):
        ids, new = labelpair.load(copy, device="cpu").labels, f"n{step}"
        examples = write_rows([{"text": text_about([rng.choice(ALL)], rng)} for _ in range(3)])
        remapping = [["add", copy, new, "--examples", examples], ["add", copy, new, "--name", f"word {step}"]]
        remapping += [["rename", copy, rng.choice(ids), new]]
        remapping += (
            [["merge", copy, *rng.sample(ids, 2)], ["remove", copy, rng.choice(ids)]] * (len(ids) > 2) * 2
        )
        labels(*rng.choice(remapping))
        folder = ModelFolder(copy)
        held, targets = folder.arrays(HELD_OUT), read_labels(folder).targets(read_training_rows(folder))
        assert held["recall"].shape[:2] == targets.shape
        assert np.array_equal(held["rerank_targets"], targets[held["rerank_rows"]])
        assert np.allclose(sum(probabilities(copy, mode="always").values()), 1)


@pytest.mark.slow
@pytest.mark.parametrize("with_encoder", [False, True])
def test_what_a_pool_taught_outlives_a_change(train, labels, write_rows, backbone, with_encoder):
    rows, unseen = wordy_rows(60, 0), wordy_rows(200, 2)
    old, new = ([row for row in rows if (row["label"] == "农机") == is_new] for is_new in (False, True))
    pool = [{"text": row["text"]} for row in wordy_rows(800, 1)]
    options = {"backbone": backbone, "config": {"rerank": {"enabled": False}}} if with_encoder else {}
    model = train(old, unlabeled=pool, **options)
    labels("add", model, "--examples", write_rows(new))
    labels("rename", model, "电池", "--name", "cells")
    assert accuracy(model, unseen) > accuracy(train(rows, "plain"), unseen) + 0.03
    assert accuracy(model, [row for row in unseen if row["label"] == "农机"]) > 0.5


def test_a_hierarchy_grows_and_shrinks(train, labels):
    model = train(ROWS)
    labels("add", model, "电", "--name", "electricity")
    for label in ALL[:2]:
        labels("rename", model, label, "--parent", "electricity")
    tree = read_labels(ModelFolder(model))
    assert (tree.path("通信"), sorted(tree.ids)) == (("电", "通信"), sorted(ALL))
    listed = [(each["id"], each["level"]) for each in json.loads(labels("list", model, "--json").out)]
    assert listed[0] == ("电", 1) and sorted(listed[1:3]) == [("电池", 2), ("通信", 2)]
    assert "Removed label '电' too" in labels("remove", model, *ALL[:2]).err
    assert sorted(read_labels(ModelFolder(model)).by_id) == sorted(ALL[2:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "电池", "--name", "x"], "The id '电池' is taken"),
        (["add", "9", "--name", " 电池"], "The name '电池' is taken"),
        (["add", "9"], "nothing to know label '9' by"),
        (["add", ""], "can't be blank"),
        (["add"], "Give the new label's ID"),
        (["add", "cars", "--parent", "电池组"], "parent '电池组' .* is missing.*Did you mean '电池'"),
        (["add", "cars", "--examples", "lost.csv"], "lost.csv does not exist"),
        (["rename", "电池", "通信"], "The id '通信' is taken"),
        (["rename", "电池", "--parent", "电池"], "cycle: '电池' → '电池'"),
        (["rename", "电池"], "changes nothing"),
        (["rename", "电", "x"], "has no label '电'"),
        (["merge", "电池", "电池"], "two labels or more"),
        (["merge", "电池", "通信", "--name", "医疗"], "The name '医疗' is taken"),
        (["merge", *ALL], "fewer than two labels"),
        (["remove", "电池", "nothing"], "has no label 'nothing'"),
    ],
)
def test_a_refused_change_leaves_the_model_as_it_was(train, cli, arguments, message):
    model = train(ROWS[:12])
    before = contents(model)
    outcome = cli("labels", arguments[0], model, *arguments[1:])
    assert outcome.status == 2 and re.search(message, outcome.err)
    assert contents(model) == before


def test_a_full_disk_leaves_the_model_as_it_was(copy, cli, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before = contents(copy)
    monkeypatch.setattr("labelpair.workflows.labels.relabel.seal", fail)
    outcome = cli("labels", "remove", copy, "电池")
    assert outcome.status == 2 and "No space left" in outcome.err
    assert contents(copy) == before and list(copy.parent.iterdir()) == [copy]


def test_a_change_never_undoes_one_that_was_made_meanwhile(train, cli, monkeypatch):
    model, other = train(ROWS), train(OLD, "other")

    def seal_late(*arguments):
        seal(*arguments)
        shutil.rmtree(model)
        shutil.copytree(other, model)

    monkeypatch.setattr("labelpair.workflows.labels.relabel.seal", seal_late)
    assert "Another program changed it" in cli("labels", "remove", model, "电池").err
    assert contents(model) == contents(other)


def test_a_misspelt_id_does_not_take_the_whole_tagged_sheet(train, cli, write_rows):
    model = train(OLD)
    before = ModelFolder(model).manifest
    outcome = cli("labels", "add", model, "农几", "--examples", write_rows(ROWS))
    assert outcome.status == 2 and "Check the spelling" in outcome.err
    assert ModelFolder(model).manifest == before


def test_a_label_that_loses_all_its_rows_is_told(train, labels, write_rows):
    texts = [{"text": row["text"]} for row in OLD if row["label"] == "电池"]
    said = labels("add", train(OLD), "储能", "--examples", write_rows(texts)).err
    assert "all the rows of the label '电池'" in said


def test_the_sheet_of_a_label_table_can_be_chosen(train, labels, tmp_path):
    table = save(tmp_path / "labels.xlsx", one=[["id"], ["风电"]], two=[["id"], ["农机"]])
    labels("add", model := train(OLD), "--labels", table, "--sheet", "two")
    assert labelpair.load(model).labels[-1] == "农机"
