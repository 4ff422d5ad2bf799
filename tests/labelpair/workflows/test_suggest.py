import csv
import json
import random

import pytest

import labelpair
from labelpair.workflows.suggest import open_rows
from paircascade.storage.save import read_training_rows
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows
from paircore.io.write.tables import write_csv, write_xlsx
from paircore.onnx.text_encoder import TextEncoder
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, text_about, wordy_rows

TRAINING = single_label_rows(40)
NEW = single_label_rows(60, seed=1)
POOL = [{"id": f"p{number}", "text": row["text"]} for number, row in enumerate(NEW)]
TRUTH = {row["text"]: row["label"] for row in NEW}


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast") / "model"
    labelpair.train(TRAINING, preset="fast").save(folder)
    return folder


@pytest.fixture
def suggest(cli, tmp_path):
    def run(*arguments, to="next.csv"):
        outcome = cli("suggest", *arguments, "-o", tmp_path / to)
        assert outcome.status == 0, outcome.err
        return [row.cells for row in read_rows(tmp_path / to, known=["id"])], outcome.err

    return run


@pytest.mark.parametrize("strategy", ["least-confidence", "entropy", "committee"])
def test_texts_between_two_labels_come_first(suggest, fast, write_rows, strategy):
    rng = random.Random(0)
    mixed = [{"id": "mixed", "text": text_about(rng.sample(list(TOPICS), 2), rng)} for _ in range(20)]
    rows, _ = suggest(fast, write_rows(POOL + mixed), "-n", 6, "--strategy", strategy)
    assert sum(row["id"] == "mixed" for row in rows) >= 4


@pytest.mark.parametrize("name", ["next.xlsx", "next.csv", "next.json", "next.jsonl"])
def test_every_fifth_row_is_random_and_comes_back_marked(cli, fast, write_rows, tmp_path, name):
    outcome = cli("suggest", fast, write_rows(POOL), "-n", 20, "-o", tmp_path / name)
    assert "4 of them drawn at random" in outcome.out
    marks = [each.sampling for each in read_records(tmp_path / name)]
    assert marks == ["picked", "picked", "random", "picked", "picked"] * 4


def test_a_random_sample_needs_no_model_and_no_backbone(suggest, write_rows):
    rows, _ = suggest(write_rows(POOL), "--random", "-n", 10, "--backbone", "no-such-backbone")
    assert [row["labelpair_sampling"] for row in rows] == ["random"] * 10
    assert len({row["id"] for row in rows}) == 10
    assert list(labelpair.suggest(POOL, count=10, random=True)["id"]) == [row["id"] for row in rows]
    assert list(labelpair.suggest(POOL, count=10, random=True, seed=1)["id"]) != [row["id"] for row in rows]


def test_a_random_sample_encodes_only_its_own_texts(model, monkeypatch):
    encoded, read = [], TextEncoder.map_batches
    monkeypatch.setattr(
        TextEncoder, "map_batches", lambda self, some, then: encoded.extend(some) or read(self, some, then)
    )
    sheet = labelpair.suggest(POOL, model, count=5, random=True, device="cpu")
    assert len(encoded) == 5
    predicted = model.predict(list(sheet["text"]), rerank="never")
    assert list(sheet["guess"]) == [each.labels[0] for each in predicted]


@pytest.mark.parametrize("at_random", [False, True])
def test_a_group_gives_a_second_row_only_once_all_have_given_one(at_random):
    pool = [row | {"kin": f"f{number % 12}"} for number, row in enumerate(POOL)]
    pool[0]["label"] = pool[1]["label"] = "电池"
    options = {"random": at_random, "group_col": "kin", "preset": "fast"}
    groups = labelpair.suggest(pool, count=10, **options)["labelpair_group"]
    assert sorted(groups) == sorted(f"f{number}" for number in range(2, 12))
    assert len(labelpair.suggest(pool, count=30, **options)) == 30


def test_no_near_copy_of_a_tagged_row_or_of_another_pick_is_taken():
    rows = [row | {"text": row["text"] * 4} for row in wordy_rows(30, 0)]
    model = labelpair.train(rows[:20], preset="fast")
    pool = [{"text": row["text"] + end} for row in rows for end in ("。", "。。")]
    with pytest.warns(UserWarning, match="has only 10"):
        texts = labelpair.suggest(pool, model, count=30)["text"]
    assert sorted(texts) == sorted(row["text"] + "。" for row in rows[20:])


def test_what_is_labelled_or_repeated_is_skipped(suggest, fast, write_rows):
    pool = [*POOL[:3], {"text": TRAINING[0]["text"]}, NEW[0], {"text": " " + POOL[1]["text"]}, {"text": ""}]
    rows, said = suggest(fast, write_rows(pool), "-n", 5)
    assert sorted(row["id"] for row in rows) == ["p1", "p2"]
    assert "2 labelled in the pool, 1 in the model's training rows, 1 repeating another, 1 with no" in said
    assert "has only 2" in said
    assert len(suggest(fast, write_rows(pool), "--ignore-labels")[0]) == 3


@pytest.mark.parametrize(("name", "write"), [("next.csv", write_csv), ("next.xlsx", write_xlsx)])
def test_a_half_filled_sheet_goes_back_into_train(cli, suggest, write_rows, tmp_path, name, write):
    first = write_rows([{"名": row["text"], "kind": row["label"]} for row in TRAINING], "first.jsonl")
    options = ("-o", tmp_path / "model", "--preset", "fast", "--text-col", "title=名", "--label-col", "kind")
    cli("train", first, *options)
    rows, _ = suggest(tmp_path / "model", write_rows({"名": text} for text in TRUTH), "-n", 6, to=name)
    assert all(row["label"] == "" and row["guess"] in TOPICS for row in rows)
    rows[0]["label"], rows[1]["label"] = "电池", "新的"
    write(tmp_path / name, dict.fromkeys(rows[0], str), [list(row.values()) for row in rows])

    outcome = cli("train", first, tmp_path / name, *options)
    assert "Left out 4" in outcome.err
    assert "new label '新的'" in outcome.err
    learnt = read_training_rows(ModelFolder(tmp_path / "model"))
    assert [(each.fields, each.labels) for each in learnt[40:]] == [
        ({"title": row["title"]}, (row["label"],)) for row in rows[:2]
    ]
    assert "2 of your answers" in cli("suggest", first, "-o", tmp_path / name).err


def test_multi_label_guesses_and_answers(cli, suggest, write_rows, tmp_path):
    first, model = write_rows(multi_label_rows(90), "first.jsonl"), tmp_path / "model"
    cli("train", first, "-o", model, "--preset", "fast")
    pool = write_rows({"text": row["text"]} for row in multi_label_rows(30, seed=5))
    rows, _ = suggest(model, pool, "-n", 30, "--strategy", "committee")
    predicted = labelpair.load(model).predict([row["text"] for row in rows])
    assert [row["guess"] for row in rows] == ["; ".join(each.labels) or "(none fits)" for each in predicted]
    with (tmp_path / "filled.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"labels": row["guess"]} for row in rows)
    assert [list(each.labels) for each in read_records(tmp_path / "filled.csv")] == [
        each.labels for each in predicted
    ]


def test_a_balanced_model_encodes_each_text_once(suggest, model, model_folder, write_rows, monkeypatch):
    encoded, read = [], TextEncoder.map_batches
    monkeypatch.setattr(
        TextEncoder, "map_batches", lambda self, some, then: encoded.extend(some) or read(self, some, then)
    )
    rows, _ = suggest(
        model_folder, write_rows(POOL * 2), "-n", 8, "--strategy", "committee", "--device", "cpu"
    )
    assert len(encoded) == len(set(map(tuple, encoded))) == len(TRUTH)
    predicted = model.predict([row["text"] for row in rows], rerank="never")
    assert [row["guess"] for row in rows] == [each.labels[0] for each in predicted]
    scores = [each.candidates[0].score for each in predicted]
    assert [float(row["guess_score"]) for row in rows] == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize("column", ["description", "keywords"])
def test_a_committee_needs_no_training_rows(column):
    model = labelpair.train(
        labels=[{"id": name, column: words} for name, words in TOPICS.items()], preset="fast"
    )
    sheet = labelpair.suggest(POOL, model, count=8, strategy="committee")
    assert sum(sheet["guess"] == sheet["text"].map(TRUTH)) >= 6


def test_a_cold_start_covers_the_topics_and_repeats_itself(suggest, write_rows):
    rows, _ = suggest(write_rows(POOL), "-n", 4, "--preset", "fast")
    assert {TRUTH[row["text"]] for row in rows} == set(TOPICS)
    assert "guess" not in rows[0]
    assert suggest(write_rows(POOL), "-n", 4, "--preset", "fast")[0] == rows
    assert len(suggest(write_rows(POOL[:1]), "--preset", "fast")[0]) == 1


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_a_cold_start_guesses_from_the_label_table(suggest, write_rows, backbone, tmp_path, preset):
    table = write_rows(
        [*({"id": name, "keywords": list(words)} for name, words in TOPICS.items()), {"id": 7}], "l.jsonl"
    )
    options = ("--preset", "fast") if preset == "fast" else ("--backbone", backbone, "--device", "cpu")
    rows, _ = suggest(
        write_rows(POOL), "-n", 10, "--labels", table, "--task", "multi", *options, to="next.jsonl"
    )
    assert sum(row["guess"] == TRUTH[row["text"]] for row in rows) >= 7
    listed = json.loads((tmp_path / "next.labels.json").read_text())
    assert [each["text"] for each in listed] == [*TOPICS, "7", "(none fits)"]


def test_a_cold_start_guesses_by_rules_and_codes():
    table = [
        {"id": "A1", "rule": "rotor NOT toy"},
        {"id": "A2", "codes": "H01M"},
        {"id": "A3", "rule": "wheel"},
    ]
    pool = [
        {"title": "A rotor hub", "IPC": "F03D1/00"},
        {"title": "An anode", "IPC": "H01M4/02"},
        {"title": "A toy with a rotor", "IPC": "A63H27/00"},
    ]
    sheet = labelpair.suggest(pool, labels=table, count=3, preset="fast")
    assert list(sheet.sort_values("labelpair_codes")["guess"]) == ["(none fits)", "A1", "A2"]


def test_a_text_too_long_for_a_cell_is_reported(suggest, fast, write_rows):
    assert "Cut 1 of the texts" in suggest(fast, write_rows([{"text": "锂" * 40_000}]), to="next.xlsx")[1]


@pytest.mark.parametrize(
    ("pool", "options", "cause"),
    [
        ([], (), "has no rows"),
        (NEW[:5], (), "--ignore-labels"),
        ([{"text": TRAINING[0]["text"]}], (), "1 in the model's training rows"),
        (POOL, (), "limit of 50"),
        (POOL[:5], ("-n", 0), "Invalid value"),
        (POOL[:5], ("--preset", "fast"), "with no model"),
        (POOL[:5], ("--label-col", "kind"), "no column 'kind'"),
        (POOL[:5], ("-o", "next.doc"), "does not tell the format"),
        (POOL[:5], ("-o", "rows.jsonl"), "also an input"),
    ],
)
def test_a_mistake_is_explained(cli, fast, write_rows, tmp_path, monkeypatch, pool, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(open_rows, "MAX_POOL_ROWS", 50)
    outcome = cli("suggest", fast, write_rows(pool), "-o", "next.csv", *options)
    assert outcome.status == 2
    assert cause in outcome.err
    assert [each.name for each in tmp_path.iterdir()] == ["rows.jsonl"]


def test_the_sheet_of_choices_is_never_taken_for_the_rows(suggest, fast, write_rows, tmp_path):
    rows, _ = suggest(fast, write_rows(POOL), "-n", 3, to="next.xlsx")
    read = read_rows(tmp_path / "next.xlsx", known=["answer", "meaning"])
    assert [row.cells["id"] for row in read] == [row["id"] for row in rows]
