import csv
import json
import random
import subprocess
import sys

import pytest

from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, text_about


@pytest.fixture
def audit(cli, write_rows, tmp_path):
    def run(rows, *options):
        options = options if "--backbone" in options else ("--preset", "fast", *options)
        outcome = cli("audit", write_rows(rows), "-o", tmp_path / "audit.jsonl", "--json", *options)
        assert outcome.status == 0, outcome.err
        lines = (tmp_path / "audit.jsonl").read_text(encoding="utf-8").splitlines()
        return json.loads(outcome.out), [json.loads(line) for line in lines]

    return run


def with_swaps(rows, seed):
    """The old label of each changed row, by id."""
    rng, old = random.Random(seed), {}
    for row in rng.sample(rows, 5):
        old[row["id"]] = row["label"]
        row["label"] = rng.choice([topic for topic in TOPICS if topic != row["label"]])
    return old


@pytest.mark.parametrize("seed", range(3))
def test_swapped_labels_come_first_with_the_old_label_and_its_evidence(audit, seed):
    rows = single_label_rows(120, seed)
    old = with_swaps(rows, seed)
    label_of = {row["id"]: row["label"] for row in rows}
    summary, ranked = audit(rows)
    assert {row["id"]: row["likelier_labels"][0] for row in ranked[:5]} == old
    assert summary["probably_wrong"] == [row["id"] for row in ranked[:5]]
    for row in ranked[:5]:
        assert row["findings"] == ["probably wrong"]
        assert row["chance"] < 0.1 < 0.5 < row["likelier_chance"]
        assert label_of[row["example_against_id"]] == old[row["id"]]
    assert all(label_of[row["example_for_id"]] == row["labels"][0] for row in ranked)
    assert all(row["example_for_id"] != row["id"] for row in ranked)
    assert sorted(row["id"] for row in ranked) == sorted(label_of)
    assert [row["chance"] for row in ranked] == sorted(row["chance"] for row in ranked)
    assert (ranked[-1]["findings"], ranked[-1]["likelier_labels"]) == ([], None)
    assert summary["conflicts"] == summary["look_alikes"] == []


def test_with_an_encoder_and_with_a_sample_of_witnesses(audit, backbone, monkeypatch):
    monkeypatch.setattr("labelpair_recall.label_issues.neighbour_agreement.MAX_NEIGHBOURS", 60)
    monkeypatch.setattr("labelpair_recall.label_issues.neighbour_agreement._ROWS_AT_ONCE", 25)
    rows = single_label_rows(120)
    old = with_swaps(rows, 0)
    _, ranked = audit(rows, "--backbone", backbone, "--device", "cpu")
    assert {row["id"]: row["likelier_labels"][0] for row in ranked[:5]} == old
    label_of = {row["id"]: row["label"] for row in rows}
    assert all(label_of[row["example_for_id"]] == row["labels"][0] for row in ranked)


def test_with_several_labels_a_missing_and_a_surplus_one_are_found(audit):
    rows = multi_label_rows(240)
    dropped, rows[1]["labels"], rows[3]["labels"] = rows[1]["labels"], [], ["农机"]
    summary, ranked = audit(rows)
    top = {row["id"]: (row["doubted_label"], row["likelier_labels"]) for row in ranked[:2]}
    assert top == {"r1": (dropped[0], dropped), "r3": ("农机", [])}
    assert {"r1", "r3"} <= set(summary["suspects"])
    labels_of = {row["id"]: row["labels"] for row in rows}
    for row in ranked[:2]:
        carried = [
            row["doubted_label"] in labels_of[row[key]] for key in ("example_for_id", "example_against_id")
        ]
        assert carried == [row["id"] == "r3", row["id"] == "r1"]


def test_copies_neither_vouch_for_one_another_nor_conflict_if_they_agree(audit):
    rows = single_label_rows(80)
    rows += [{"id": f"c{n}", "text": f" {rows[0]['text']}", "label": "农机"} for n in range(3)]
    rows += [rows[1] | {"id": "same"}]
    summary, ranked = audit(rows)
    assert [each["versions"] for each in summary["conflicts"]] == [
        [{"labels": ["电池"], "ids": ["r0"]}, {"labels": ["农机"], "ids": ["c0", "c1", "c2"]}]
    ]
    assert [(row["findings"], row["conflicts_with"]) for row in ranked[:3]] == [
        (["probably wrong", "conflict"], ["r0"])
    ] * 3


def test_the_order_of_labels_is_no_conflict(audit):
    rows = multi_label_rows(30)
    assert audit([*rows, rows[2] | {"id": "x", "labels": rows[2]["labels"][::-1]}])[0]["conflicts"] == []


def test_two_labels_for_one_subject_are_named(audit):
    rng = random.Random(0)
    twins = [{"id": f"t{n}", "text": text_about(["电池"], rng), "label": "7"} for n in range(30)]
    summary, ranked = audit(single_label_rows(120) + twins)
    (pair,) = summary["look_alikes"]
    assert (sorted(pair["labels"]), pair["rows"]) == (["7", "电池"], 60)
    assert {(*row["labels"], *row["look_alike_labels"]) for row in ranked} == {
        ("7", "电池"), ("电池", "7"), ("通信",), ("医疗",), ("农机",)
    }  # fmt: skip


def test_labels_that_always_come_together_are_named(audit):
    rows = [
        row | {"labels": row["labels"] + ["7"] * ("电池" in row["labels"])} for row in multi_label_rows(90)
    ]
    (pair,) = audit(rows)[0]["look_alikes"]
    assert (sorted(pair["labels"]), pair["together"], pair["separation"]) == (
        ["7", "电池"],
        pair["rows"],
        None,
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("task", ["single", "multi"])
@pytest.mark.parametrize("texts", [("锂极", "频波"), ("锂极", "锂极")])
def test_a_labels_only_example_is_not_accused(audit, texts, task):
    rows = [{"text": text, "label": label} for text, label in zip(texts, "12", strict=True)]
    summary, ranked = audit(rows, "--task", task)
    assert summary["suspects"] == []
    assert all("only example" in row["findings"] and row["example_for"] is None for row in ranked)
    assert all(0 <= row["chance"] <= 1 for row in ranked)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_tables_hold_the_same_ranking_and_the_input_stays(audit, cli, tmp_path, suffix):
    rows = single_label_rows(60)
    old = with_swaps(rows, 0)
    _, ranked = audit(rows)
    source, table = tmp_path / "rows.jsonl", tmp_path / f"audit{suffix}"
    before = source.read_bytes()
    outcome = cli("audit", source, "-o", table, "--preset", "fast")
    assert all(name in outcome.out for name in old)
    assert source.read_bytes() == before
    if suffix == ".xlsx":
        from python_calamine import load_workbook

        written = [(row[1], row[3]) for row in load_workbook(table).get_sheet_by_index(0).to_python()[1:]]
    else:
        written = [(each.id, *each.labels) for each in read_records(table, Columns())]
    assert written == [(row["id"], *row["labels"]) for row in ranked]


def test_a_text_is_no_formula_and_none_fits_is_no_blank(cli, write_rows, tmp_path):
    rows = multi_label_rows(30)
    rows[0]["text"] = "=1+1"
    cli("audit", write_rows(rows), "-o", tmp_path / "audit.csv", "--preset", "fast")
    with (tmp_path / "audit.csv").open(encoding="utf-8-sig") as file:
        (row,) = (row for row in csv.DictReader(file) if row["id"] == "r0")
    assert (row["text"], row["labels"]) == ("'=1+1", "[]")


def test_bad_input_is_refused_and_loses_nothing(cli, write_rows, tmp_path):
    source = write_rows(single_label_rows(20))
    before = source.read_bytes()
    (tmp_path / "link.jsonl").symlink_to(source)
    one_label = write_rows(single_label_rows(20)[::4], "one.jsonl")
    for given, output, cause in (
        (source, "rows.jsonl", "also an input"),
        (source, "link.jsonl", "also an input"),
        (source, "audit.doc", "does not tell the format"),
        (one_label, "audit.csv", "only the label"),
    ):
        outcome = cli("audit", given, "-o", tmp_path / output, "--preset", "fast")
        assert outcome.status == 2
        assert cause in outcome.err
    assert source.read_bytes() == before
    assert not list(tmp_path.glob("audit*"))


def test_the_fast_preset_imports_no_torch(write_rows, tmp_path):
    command = ["audit", write_rows(single_label_rows(20)), "-o", tmp_path / "a.csv", "--preset", "fast"]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "labelpair", *command],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "labelpair_recall.label_issues.ranking" in imported
    assert not imported & {"torch", "transformers"}
