"""Training a model that follows an earlier one."""

import pytest

import labelpair
from paircascade.storage.save import read_labels, read_pool, read_training_rows
from paircore.io.read.tables import read_rows
from paircore.onnx.text_encoder import TextEncoder
from paircore.settings.loading import load_settings
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, multi_label_rows, save_backbone, single_label_rows, wordy_rows

ROWS, MORE = single_label_rows(40), single_label_rows(8, seed=1)

CORRECTION, GUESS = "labelpair_correction", "labelpair_labels"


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
    warm_start = load_settings(chosen, preset="fast", task="single").model_dump(mode="json")
    assert load_settings(warm_start=warm_start).model_dump(mode="json") == warm_start
    now = load_settings(preset="balanced", backbone="b", task="multi", warm_start=warm_start)
    assert now == load_settings(backbone="b", task="multi")


def test_an_accepted_none_fits_is_no_label(first, follow, cli, write_rows, tmp_path):
    texts = [{"text": row["text"]} for row in multi_label_rows(12, seed=1)]
    model, sheet = first(multi_label_rows(60)), tmp_path / "sheet.csv"
    assert cli("predict", model, write_rows(texts), "-o", sheet, "--keep-columns").status == 0
    rows = [row.cells for row in read_rows(sheet) if row.cells[GUESS]]
    assert "(none fits)" in {row[GUESS] for row in rows}
    folder, _ = follow([row | {CORRECTION: "(ok)"} for row in rows])
    assert set(folder.manifest["label_counts"]) == set(TOPICS)


def test_labels_that_lost_their_zeros_are_the_models(first, follow, cli, write_rows):
    def numbered(form):
        return [row | {"label": form.format(list(TOPICS).index(row["label"]))} for row in ROWS]

    model = first(numbered("{:02}"))
    assert follow(numbered("{}"))[0].manifest["label_counts"] == dict.fromkeys(["00", "01", "02", "03"], 10)
    assert labelpair.load(model).evaluate(numbered("{}"))["accuracy"] == 1


def test_every_command_reads_former_ids_and_names(first, follow, cli, write_rows):
    model = first()
    for change in (["merge", "电池", "通信"], ["rename", "农机", "F", "--name", "农业机械"]):
        assert cli("labels", change[0], model, *change[1:]).status == 0
    rows = [row | {"label": "农业机械"} if row["id"] == "r3" else row for row in ROWS]
    assert labelpair.load(model).evaluate(rows)["accuracy"] == 1
    follow(rows, "--dev", write_rows(MORE, "dev.jsonl"))
    assert cli("labels", "add", model, "--examples", write_rows(rows)).status == 0
    assert ModelFolder(model).manifest["label_counts"] == {"通信": 20, "医疗": 10, "F": 10}


def test_the_group_column_is_reused(first, follow):
    rows = [row | {"family": f"f{number // 2}"} for number, row in enumerate(ROWS)]
    first(rows, group_col="family")
    folder, _ = follow(rows)
    assert [row.group for row in read_training_rows(folder)] == [row["family"] for row in rows]
    assert folder.manifest["columns"]["group"] == "family"


def test_a_row_with_the_same_id_and_title_is_replaced(first, follow):
    rows = [{"id": row["id"], "title": row["text"], "label": row["label"]} for row in ROWS]
    first(rows)
    folder, _ = follow([rows[0] | {"abstract": "基站", "label": "通信"}])
    assert folder.manifest["label_counts"] == {"电池": 9, "通信": 11, "医疗": 10, "农机": 10}


def test_a_pool_may_have_been_labelled_since(first, follow):
    first(wordy_rows(40, 0), unlabeled=wordy_rows(20, 1))
    assert not read_pool(follow(wordy_rows(20, 1))[0])


def test_a_heading_that_gets_rows_is_told(first, follow, write_rows):
    first(labels=write_rows([{"id": "T"}, *({"id": each, "parent": "T"} for each in TOPICS)], "labels.jsonl"))
    assert "'T', so far only a heading" in follow([MORE[0] | {"label": "T"}])[1]


def test_a_correction_that_the_model_knows_is_no_slip(first, follow):
    first()
    row = {"text": MORE[0]["text"], GUESS: "通信", CORRECTION: "电池"}
    assert "Check the spelling" not in follow([row])[1]
    assert "Check the spelling" in follow([row | {CORRECTION: "电迟"}])[1]
