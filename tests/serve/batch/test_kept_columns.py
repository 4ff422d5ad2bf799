"""`predict --keep-columns`: the user's own sheet, with results beside each row."""

import csv
import json
import random
import zipfile
from datetime import date, datetime

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

import labelpair
from paircore.io.read.records import read_records
from paircore.io.write import tagged_workbook
from paircore.io.write.tables import FILE_FORMATS, FileFormat, write_csv, write_xlsx
from tests.paircore.sheets import read_with_rows
from tests.tiny import TOPICS

ADDED = [
    f"labelpair_{name}"
    for name in ("labels", "names", "score", "runner_up", "candidates", "evidence", "review", "correction")
] + ["labelpair_final", "labelpair_first_in_family"]
TYPED = {
    "id": "007",
    "text": TOPICS["电池"],
    "year": 2020,
    "share": 0.5,
    "filed": date(2020, 1, 31),
    "live": True,
}


@pytest.fixture
def keep(cli, fast_folder, tmp_path):
    def run(name, *arguments):
        outcome = cli("predict", fast_folder, *arguments, "-o", tmp_path / name, "--keep-columns")
        assert outcome.status == 0, outcome.err
        return tmp_path / name

    return run


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_results_stand_beside_the_users_columns(keep, fast_folder, tmp_path):
    source = tmp_path / "export.csv"
    source.write_text(f"编号,备注,内容\n001,甲,{TOPICS['电池']}\n002, 乙 ,other\n003,丙,\n", encoding="gbk")
    output = keep("a.csv", source, "--encoding", "gbk")
    sure, foreign, blank = csv_rows(output)
    assert output.read_bytes().startswith("\ufeff编号,备注,内容,".encode())
    assert list(sure) == ["编号", "备注", "内容", *ADDED]
    (expected,) = labelpair.load(fast_folder).predict([TOPICS["电池"]])
    best, second = expected.candidates[:2]
    assert [sure[name] for name in ("编号", *ADDED[:4])] == [
        "001",
        "电池",
        "电池",
        f"{best.score:g}",
        second.label,
    ]
    assert "Like example r" in sure["labelpair_evidence"]
    assert [row["labelpair_review"] for row in (sure, foreign, blank)] == ["no", "yes", "yes"]
    assert (foreign["labelpair_labels"], blank["labelpair_labels"]) == ("", "")
    assert foreign["labelpair_evidence"].startswith("No label seems to fit.")


def test_a_declined_row_shows_its_best_candidate(keep, write_rows):
    (row,) = csv_rows(keep("a.csv", write_rows([{"text": "other"}]), "--precision", 0.9))
    assert (row["labelpair_labels"], row["labelpair_review"]) == ("", "yes")
    assert row["labelpair_candidates"].startswith(f"{row['labelpair_runner_up']} (0.")


def test_numbers_and_dates_keep_their_types(keep, tmp_path):
    row = TYPED | {"seen": datetime(2021, 2, 3, 4, 5, 6)}
    write_xlsx(source := tmp_path / "in.xlsx", dict.fromkeys(row, str), [list(row.values())])
    sheet = CalamineWorkbook.from_path(keep("a.xlsx", source)).get_sheet_by_index(0).to_python()
    assert sheet[1][: len(row)] == list(row.values())
    assert pq.read_table(keep("a.parquet", source)).select(list(row)).to_pylist() == [row]
    as_text = ["007", row["text"], "2020", "0.5", "2020-01-31", "True", "2021-02-03 04:05:06"]
    assert list(csv_rows(keep("a.csv", source))[0].values())[: len(row)] == as_text


def test_files_with_other_columns_and_odd_values_lose_nothing(keep, write_rows):
    first = {"text": "针管", "owners": ["甲", "乙"], "n": 1, "serial": 10**20}
    second = {"text": "锂极", "n": "many", "more": {"a": [1]}}
    files = write_rows([first], "a.jsonl"), write_rows([second], "b.jsonl")
    assert pq.read_table(keep("c.parquet", *files)).drop_columns(ADDED).to_pydict() == {
        "text": ["针管", "锂极"],
        "owners": ["甲; 乙", None],
        "n": ["1", "many"],
        "serial": [str(10**20), None],
        "more": [None, '{"a": [1]}'],
    }
    lines = list(map(json.loads, keep("c.jsonl", *files).read_bytes().splitlines()))
    assert [{key: row[key] for key in row if key not in ADDED} for row in lines] == [first, second]
    assert (lines[0]["labelpair_labels"], lines[0]["labelpair_correction"]) == (["医疗"], None)


@pytest.mark.parametrize("seed", range(4))
def test_no_cell_becomes_a_formula_and_each_reads_back(keep, write_rows, seed):
    rng = random.Random(seed)
    bits = [
        "=",
        "+",
        "-",
        "@",
        "＝",
        "'",
        '"',
        ",",
        "1",
        "A1",
        "伞",
        "{=1}",
        "http://a.b",
        "<r>",
        "</r>",
        "\nx",
    ]
    rows = [{"text": "针管", "=SUM(A1)": "".join(rng.choices(bits, k=rng.randint(1, 3)))} for _ in range(60)]
    table, workbook = keep("a.csv", write_rows(rows)), keep("a.xlsx", write_rows(rows))
    for cell in (cell for row in csv_rows(table) for pair in row.items() for cell in pair):
        assert not cell.lstrip().startswith(tuple("=+-@＝")) or cell.strip("-1") == ""
    with zipfile.ZipFile(workbook) as parts:
        sheet = parts.read("xl/worksheets/sheet1.xml").decode()
    assert ("<f>" in sheet, "<f " in sheet, "<hyperlink" in sheet) == (False, False, False)
    for path in (table, workbook):
        kept = [cells["=SUM(A1)"] for _, cells in read_with_rows(path, labels="ignore")]
        assert kept == [row["=SUM(A1)"] for row in rows]


def test_a_second_round_replaces_results_and_keeps_corrections(keep, write_rows, tmp_path):
    rows = csv_rows(keep("first.csv", write_rows([{"text": letters} for letters in TOPICS.values()])))
    rows[0] |= {"labelpair_correction": "农机", "labelpair_labels": "stale"}
    rows[1] |= {"labelpair_correction": "(ok)"}
    write_csv(tmp_path / "corrected.csv", dict.fromkeys(rows[0], str), [list(row.values()) for row in rows])
    again = csv_rows(keep("second.csv", tmp_path / "corrected.csv"))
    assert (list(again[0]), again[0]["labelpair_labels"]) == (["text", *ADDED], "电池")
    learnt = [record.labels for record in read_records(keep("second.xlsx", tmp_path / "corrected.csv"))]
    assert learnt == [("农机",), ("通信",), None, None]


def test_a_malformed_row_keeps_its_place(keep, tmp_path):
    (source := tmp_path / "in.jsonl").write_text(
        '{"text": "针管"}\n{oops\n{"text": "锂极"}\n', encoding="utf-8"
    )
    rows = csv_rows(keep("a.csv", source, "--on-error", "skip"))
    assert [row["labelpair_labels"] for row in rows] == ["医疗", "", "电池"]
    assert (rows[1]["labelpair_review"], "line 2" in rows[1]["labelpair_reason"]) == ("yes", True)


def test_what_a_workbook_has_no_room_for_is_told(cli, fast_folder, write_rows, tmp_path, monkeypatch):
    rows = write_rows([{"text": "针管", "claims": "长" * 40_000}])
    command = "predict", fast_folder, rows, "-o", tmp_path / "a.xlsx", "--keep-columns"
    assert "Longer ones are cut, first 'claims' in row 1" in cli(*command).err
    assert (
        len(CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(0).to_python()[1][1]) == 32_767
    )
    monkeypatch.setattr(tagged_workbook, "MAX_XLSX_COLUMNS", 11)
    refused = cli(*command)
    assert (refused.status, "11 columns at most" in refused.err) == (2, True)


def test_a_submission_has_no_room_for_them(cli, fast_folder, write_rows, tmp_path):
    options = "-o", tmp_path / "a.csv", "--keep-columns", "--submission"
    outcome = cli("predict", fast_folder, write_rows([{"text": "针管"}]), *options)
    assert (outcome.status, "Leave out either" in outcome.err) == (2, True)


def test_a_new_format_is_one_writer_and_one_entry(cli, fast_folder, write_rows, tmp_path, monkeypatch):
    def write_columns(path, columns, rows):
        path.write_text(json.dumps(dict(zip(columns, zip(*rows, strict=True), strict=True))))

    def written(name, *options):
        assert cli("predict", fast_folder, texts, "-o", tmp_path / name, *options).status == 0
        return json.loads((tmp_path / name).read_text())

    monkeypatch.setitem(FILE_FORMATS, ".columns", FileFormat(write_columns, has_column_types=True))
    texts = write_rows([{"id": "a", "text": "锂电池", "year": 2020}, {"id": "b", "text": "", "year": 2021}])
    plain, tagged = written("plain.columns"), written("tagged.columns", "--keep-columns")
    assert (plain["id"], plain["stage"][1]) == (["a", "b"], "skipped")
    assert (tagged["year"], tagged["labelpair_labels"][0]) == ([2020, 2021], plain["labels"][0])
