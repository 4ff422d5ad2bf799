import json
import subprocess
import sys
import zipfile

import pyarrow.parquet as pq
import pytest

from paircore.errors import DataError, SettingsError
from paircore.io.write import tables as table_writers
from paircore.io.write.predictions import OutputRow, prediction_format, write_predictions
from paircore.predictions import Candidate, Prediction

PREDICTIONS = [
    Prediction("=1+1", ["伞", "00"], [Candidate("伞", 0.75), Candidate("00", 0.5)], "rerank"),
    Prediction("2", [], [], "skipped"),
]
RESULTS = list(zip(PREDICTIONS, [["伞"], []], strict=True))


def write_without_truths(path, **options):
    form = prediction_format(path, **options)(suffix=path.suffix.lower())
    form.write(path, lambda: [form.piece(map(OutputRow, PREDICTIONS))])


def test_jsonl(tmp_path):
    write_predictions(tmp_path / "a.jsonl", RESULTS)
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_bytes().splitlines()]
    assert rows == [PREDICTIONS[0].to_dict() | {"truth": ["伞"]}, PREDICTIONS[1].to_dict() | {"truth": []}]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.TSV", "\t")])
def test_csv_suits_excel(tmp_path, name, separator):
    write_without_truths(tmp_path / name)
    assert (tmp_path / name).read_bytes().decode() == (
        "\ufeffid,labels,score,runner_up,runner_up_score,stage\r\n"
        "'=1+1,伞; 00,0.75,00,0.5,rerank\r\n"
        "2,,,,,skipped\r\n"
    ).replace(",", separator)


def test_parquet(tmp_path):
    write_predictions(tmp_path / "a.parquet", RESULTS)
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "id": ["=1+1", "2"],
        "labels": ["伞; 00", ""],
        "score": [0.75, None],
        "runner_up": ["00", None],
        "runner_up_score": [0.5, None],
        "stage": ["rerank", "skipped"],
        "truth": ["伞", ""],
    }


def test_xlsx_keeps_text_as_text(tmp_path):
    write_predictions(tmp_path / "a.xlsx", RESULTS)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml").decode()
    assert all(cell in sheet for cell in ("<t>=1+1</t>", "<t>伞; 00</t>", "<t>00</t>", "<v>0.75</v>"))
    assert "<f>" not in sheet


def test_xlsx_refuses_more_rows_than_a_sheet_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(table_writers, "MAX_XLSX_ROWS", 1)
    with pytest.raises(DataError, match="rows at most"):
        write_predictions(tmp_path / "a.xlsx", RESULTS)


def test_submission(tmp_path):
    write_without_truths(tmp_path / "a.csv", submission=True)
    assert (tmp_path / "a.csv").read_bytes().decode() == "id,label\n=1+1,伞;00\n2,\n"


def test_a_bad_output_is_refused_up_front(tmp_path):
    with pytest.raises(SettingsError, match=r"\.parquet or \.jsonl"):
        prediction_format(tmp_path / "a.pdf")
    with pytest.raises(SettingsError, match="submission is a CSV"):
        prediction_format(tmp_path / "a.jsonl", submission=True)


def test_heavy_libraries_load_only_when_used():
    code = "import sys, paircore.io.write.predictions, paircore.io.read.records; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyarrow", "xlsxwriter", "pandas"} & set(loaded)
