import csv
from pathlib import Path

import pytest

from paircore.errors import DataError
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows

INPUTS = Path(__file__).parents[3] / "inputs"
TEXTS = [
    "A seed drill",
    '"Green battery recycling',
    "A settling tank",
    "A tiller blade",
    'A pipe of 12"',
    "A film",
]
LABELS = ["farm", "battery", "water", "farm", "water", "battery"]
LAYOUTS = {
    "id,text": [(f"CN{number}A", text) for number, text in enumerate(TEXTS)],
    "label,text": list(zip(LABELS, TEXTS, strict=True)),
    "text,label": list(zip(TEXTS, LABELS, strict=True)),
}


def read(path):
    return [tuple(row.cells.values()) for row in read_rows(path, known=["id", "text", "label"])]


def unquoted(path, rows, separator):
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


def test_stray_quotes_swallow_no_rows():
    texts = [record.text for record in read_records(INPUTS / "stray-quotes.tsv", labels="ignore")]
    assert (len(texts), texts[1], texts[4]) == (6, '"双碳目标下的电池回收', '污水管直径为12"')


@pytest.mark.parametrize("header", LAYOUTS)
def test_between_tabs_a_stray_quote_is_text_and_between_commas_it_is_named(tmp_path, header):
    rows = LAYOUTS[header]
    assert read(unquoted(tmp_path / "a.tsv", [header.split(","), *rows], "\t")) == rows
    assert read(unquoted(tmp_path / "a.tsv", rows, "\t")) == rows
    for separator in ",;":
        with pytest.raises(DataError, match=r"line 3: a quote opens a cell .* down to line 6"):
            read(unquoted(tmp_path / "a.csv", [header.split(","), *rows], separator))


def test_a_numbered_list_in_a_cell_is_no_run_of_ids(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,pump\n2,seal\n3,"Steps\n1,mix\n2,heat"\n')
    assert read(tmp_path / "a.csv")[2:] == [("3", "Steps\n1,mix\n2,heat")]


@pytest.mark.parametrize("text", ['"Smart" pump', '"Never closed', '"A" or "B"'])
def test_tab_separated_text_needs_no_quoting(tmp_path, text):
    rows = [("1", text), ("2", "A film")]
    assert read(unquoted(tmp_path / "a.tsv", [("id", "text"), *rows], "\t")) == rows


@pytest.mark.parametrize("header", LAYOUTS)
@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "text",
    [
        "Dear all\nThanks, Ann",
        "一种电池,包括\n外壳,电极\n隔膜",
        "We claim\n1.\tA pump\n2.\tA seal.",
        "a, b\nc, d",
    ],
)
def test_a_cell_of_several_lines_stays_whole(tmp_path, header, separator, text):
    rows = [tuple(text if cell == TEXTS[2] else cell for cell in row) for row in LAYOUTS[header]]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header.split(","), *rows])
    assert read(tmp_path / "a.csv") == rows
