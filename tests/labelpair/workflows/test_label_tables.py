"""Training with a label table: names alone, names beside rows, and hierarchies."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import labelpair
from labelpair.workflows.taxonomy.hierarchy import arrange
from paircascade.storage.save import read_labels
from paircore.labels import Label
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, single_label_rows, text_about, wordy_rows

ROWS, UNSEEN = single_label_rows(80), single_label_rows(80, seed=1)
TABLE = [{"id": topic, "description": letters} for topic, letters in TOPICS.items()]


@pytest.fixture
def train(cli, write_rows, tmp_path):
    def run(table, *options, rows=None):
        files = [write_rows(rows)] if rows else []
        options = options if "--backbone" in options else ("--preset", "fast", *options)
        return cli(
            "train", *files, "--labels", write_rows(table, "labels.jsonl"), "-o", tmp_path / "m", *options
        )

    return run


def accuracy(folder, rows):
    found = labelpair.load(folder, device="cpu").predict(rows)
    return np.mean([each.labels == [row["label"]] for each, row in zip(found, rows, strict=True)])


def test_descriptions_alone_make_a_model(train, tmp_path):
    assert "learnt from the label table" in train(TABLE).out
    assert accuracy(tmp_path / "m", UNSEEN) == 1


def test_they_make_a_whole_cascade_that_examples_can_join(train, cli, write_rows, tmp_path, backbone):
    assert train(TABLE, "--backbone", backbone).status == 0
    assert accuracy(tmp_path / "m", UNSEEN) > 0.4
    assert cli("labels", "add", tmp_path / "m", "--examples", write_rows(ROWS)).status == 0
    assert accuracy(tmp_path / "m", UNSEEN) > 0.95


def test_a_column_of_names_is_a_table_and_tells_the_language(train, tmp_path):
    assert "taken to be English" in train([{"name": "lost card"}, {"name": "exchange rate"}]).err
    assert accuracy(tmp_path / "m", [{"text": "what rate do I get", "label": "exchange rate"}]) == 1


def test_names_alone_may_give_a_text_several_labels_or_none(train, tmp_path):
    train(TABLE, "--task", "multi")
    found = labelpair.load(tmp_path / "m").predict([TOPICS["电池"] + TOPICS["农机"], "天气很好"])
    assert [sorted(each.labels) for each in found] == [["农机", "电池"], []]


def test_unlabelled_texts_teach_what_the_names_leave_out(train, write_rows, tmp_path):
    table = [
        {"id": topic, "description": "".join(chr(0x5000 + 200 * number + at) for at in range(25))}
        for number, topic in enumerate(TOPICS)
    ]
    unseen, pool = wordy_rows(200, 0), [{"text": row["text"]} for row in wordy_rows(600, 1)]
    train(table)
    alone = accuracy(tmp_path / "m", unseen)
    train(table, "--unlabeled", write_rows(pool, "pool.jsonl"))
    assert alone < 0.75 and accuracy(tmp_path / "m", unseen) > 0.9


def test_with_no_training_file_the_tables_examples_are_the_rows(train, tmp_path):
    table = [
        {"id": topic, "examples": [row["text"] for row in ROWS if row["label"] == topic]} for topic in TOPICS
    ]
    assert "learnt from 80 texts" in train(table).out
    assert accuracy(tmp_path / "m", UNSEEN) == 1


@pytest.mark.parametrize("with_rows", [1, 3])
def test_labels_without_examples_are_not_drowned(train, tmp_path, with_rows):
    rows = [row for row in single_label_rows(200, noise=0.3) if row["label"] in list(TOPICS)[:with_rows]]
    assert "no examples of label" in train(TABLE, rows=rows).err
    for topic in TOPICS:
        assert accuracy(tmp_path / "m", [row for row in UNSEEN if row["label"] == topic]) >= 0.8


def test_hundreds_of_them_do_not_drown_the_others(train, tmp_path):
    rng, unseen = random.Random(0), single_label_rows(400, seed=2, noise=0.4)
    rows = single_label_rows(200, noise=0.4)
    train(TABLE, rows=rows)
    alone = accuracy(tmp_path / "m", unseen)
    train([*TABLE, *({"id": f"x{n}", "name": text_about(TOPICS, rng)[:6]} for n in range(300))], rows=rows)
    assert accuracy(tmp_path / "m", unseen) >= alone - 0.05


def test_a_parent_is_a_label_only_if_it_has_rows(train, tmp_path):
    table = [{"id": "T", "name": "all"}, {"id": "电池", "parent": "all"}, {"id": "通信", "parent": "电池"}]
    train(table, rows=ROWS)
    labels = read_labels(ModelFolder(tmp_path / "m"))
    assert sorted(labels.ids) == sorted(TOPICS) and labels.name_of("T") == "all"
    assert (labels.path("通信"), labels.at_level("通信", 2), labels.depth) == (
        ("T", "电池", "通信"),
        "电池",
        3,
    )
    assert labels.branches == {"电池": [0, 1], "T": [0, 1]}


@pytest.mark.parametrize(
    ("level", "paths"),
    [
        ("subclass", {"A/A01/A01B", "H/H01/H01M", "H/H04/H04L", "H/H04/H04W", "Y/Y02/Y02E"}),
        ("class", {"A/A01", "A/A61", "H/H01", "H/H04", "Y/Y02"}),
        ("section", {"A", "H", "Y"}),
    ],
)
def test_patent_codes_name_their_parents(train, tmp_path, level, paths):
    codes = dict(zip(TOPICS, ["H01M 10/05", "H04W 72/04", "Y02E 60/10", "A01B 1/00"], strict=True))
    listed = ["A", "A01", "A01B", "A61", "H", "H01", "H01M", "H04", "H04L", "H04W"]
    table = [{"code": code, "title": f"about {code}"} for code in listed]
    train(table, "--label-level", level, rows=[row | {"label": codes[row["label"]]} for row in ROWS])
    labels = read_labels(ModelFolder(tmp_path / "m"))
    assert {"/".join(labels.path(each)) for each in labels.ids} == paths
    assert labels.name_of("H") == "about H"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([("top", ""), ("aa", "bb"), ("bb", "cc"), ("cc", "bb")], "cycle: 'bb' → 'cc' → 'bb'"),
        ([("cars", "cars"), ("ships", "")], "cycle: 'cars' → 'cars'"),
        (
            [("cars", "vehicle"), ("vehicles", "")],
            "'cars' is missing: no label has that id. Did you mean 'vehicles'",
        ),
        ([("cars", ""), ("cars", "")], "line 2: the id 'cars' is on line 1 too"),
        ([("1", ""), ("2", "")], "needs two labels or more that have a name"),
    ],
)
def test_a_bad_table_is_refused(train, tmp_path, table, message):
    outcome = train([{"id": label, "parent": parent} for label, parent in table])
    assert outcome.status == 2 and message in outcome.err and not (tmp_path / "m").exists()


def test_training_on_nothing_is_refused(cli, tmp_path):
    outcome = cli("train", "-o", tmp_path / "m")
    assert outcome.status == 2 and "nothing to learn from" in outcome.err


@settings(derandomize=True, deadline=None)
@given(st.data(), st.integers(1, 12))
def test_any_tree_keeps_its_leaves_and_its_labels_with_rows(data, size):
    parents = [data.draw(st.sampled_from(["", *map(str, range(own))])) for own in range(size)]
    with_rows = data.draw(st.sets(st.sampled_from([str(own) for own in range(size)])))
    table = data.draw(st.permutations([Label(str(own), parent=parent) for own, parent in enumerate(parents)]))
    labels = arrange(table, with_rows)
    assert set(labels.ids) == {each.id for each in table if each.id in with_rows or each.id not in parents}
    assert len(labels.by_id) == size
    for parent, columns in labels.branches.items():
        assert columns == [at for at, each in enumerate(labels.ids) if parent in labels.path(each)]
