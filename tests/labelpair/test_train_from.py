"""Training a model that follows an earlier one."""

import pytest

import labelpair
from paircore.config import load_settings
from paircore.model_folder import ModelFolder
from paircore.text_encoder import TextEncoder
from rerank.storage import read_labels
from rerank.stored_pool import read_pool
from tests.tiny import TOPICS, save_backbone, single_label_rows, wordy_rows

ROWS, MORE = single_label_rows(40), single_label_rows(8, seed=1)


@pytest.fixture
def first(tmp_path):
    def train(rows=ROWS, **options):
        labelpair.train(rows, device="cpu", **{"preset": "fast"} | options).save(tmp_path / "first")
        return tmp_path / "first"

    return train


@pytest.fixture
def follow(cli, write_rows, tmp_path):
    def train(rows, *options):
        files = [write_rows(rows)] if rows else []
        outcome = cli("train", *files, "--from", tmp_path / "first", "-o", tmp_path / "next", *options)
        assert outcome.status == 0, outcome.err
        return ModelFolder(tmp_path / "next"), outcome.err

    return train


def test_settings_columns_and_the_table_are_reused_and_options_win(first, follow, write_rows):
    table = write_rows([{"id": "T"}, *({"id": each, "parent": "T"} for each in TOPICS)], "labels.jsonl")
    old, new = ([{"words": row["text"], "tag": row["label"]} for row in rows] for rows in (ROWS, MORE))
    first(old, labels=table, text_col="words", label_col="tag", config={"lexical": {"ridge": 2}}, seed=3)
    folder, _ = follow(new, "--seed", 4)
    settings = folder.manifest["settings"]
    assert (settings["preset"], settings["lexical"]["ridge"], settings["seed"]) == ("fast", 2, 4)
    assert folder.manifest["columns"]["label"] == "tag" and read_labels(folder).path("电池") == ("T", "电池")


def test_earlier_rows_stay_unless_the_files_replace_them(first, follow):
    first()
    rows = [*MORE, ROWS[0] | {"label": "通信"}]
    assert follow(rows)[0].manifest["label_counts"] == {"电池": 11, "通信": 13, "医疗": 12, "农机": 12}
    assert sum(follow(rows, "--replace-rows")[0].manifest["label_counts"].values()) == 9


def test_an_old_sheet_follows_the_changes_of_labels(first, follow, cli):
    model = first()
    for change in (["merge", "电池", "通信"], ["rename", "通信", "电子"], ["remove", "农机"]):
        assert cli("labels", change[0], model, *change[1:]).status == 0
    folder, said = follow(ROWS)
    assert folder.manifest["label_counts"] == {"电子": 20, "医疗": 10}
    assert "'电池' is read as '电子'" in said and "Left out label '农机'" in said


def test_the_unlabelled_texts_are_reused(first, follow):
    pool = read_pool(ModelFolder(first(wordy_rows(40, 0), unlabeled=wordy_rows(100, 1))))
    assert len(pool) == 100 and read_pool(follow(None)[0]) == pool


def test_only_new_texts_are_encoded_unless_the_backbone_has_changed(first, follow, tmp_path, monkeypatch):
    backbone = save_backbone(tmp_path / "backbone")
    first(preset="balanced", backbone=backbone, config={"rerank": {"enabled": False}})
    read, passes = set(), TextEncoder.passes
    monkeypatch.setattr(TextEncoder, "passes", lambda self, texts: read.update(texts) or passes(self, texts))
    assert "are reused" in follow(MORE)[1]
    assert {row["text"] for row in MORE} <= read and len(read) <= len(MORE) + 8
    save_backbone(tmp_path / "backbone", spread=0.2)
    assert "are reused" not in follow(MORE)[1] and {row["text"] for row in ROWS} <= read


def test_what_followed_from_a_changed_setting_is_chosen_again():
    chosen = {"encoder": {"backbone": "a", "prompt": "p"}, "rerank": {"backbone": "a", "loss": "softmax"}}
    earlier = load_settings(chosen, preset="fast", task="single").model_dump(mode="json")
    assert load_settings(earlier=earlier).model_dump(mode="json") == earlier
    now = load_settings(preset="balanced", backbone="b", task="multi", earlier=earlier)
    assert now == load_settings(backbone="b", task="multi")
