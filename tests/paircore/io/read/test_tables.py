import csv
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.read.formats import csv_rows, json_rows
from paircore.io.read.tables import read_rows

CLEAN = "text,label\n折叠伞,00\n电池冷却装置,能源\n"
ROWS = [{"text": "折叠伞", "label": "00"}, {"text": "电池冷却装置", "label": "能源"}]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def read(folder, name, content, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(folder / name, known=["text", "label"], **options))


SAVED_FORMS = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.xls": CLEAN.replace(",", "\t").encode("gbk"),
    "spaces.csv": CLEAN.replace(",", ", "),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "empty-rows.csv": CLEAN.replace("\n", "\n\n,\n"),
    "title.csv": 'My "list,\nexported, today, by me\n\n' + CLEAN,
    "joined.csv": CLEAN.replace("00\n", "00\n\ufefftext,label\n"),
    "fenced.csv": f"```csv\n{CLEAN}```\n",
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "gbk.csv": CLEAN.encode("gbk"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "gbk.csv.gz": gzip.compress(CLEAN.encode("gbk")),
    "lines.jsonl": JSONL,
    "lines.json": JSONL.replace("\n", "\r\n\r\n"),
    "lines.jsonl.gz": gzip.compress(JSONL.encode()),
    "array.json": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2),
    "objects.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_gives_the_same_rows(tmp_path, name):
    rows = read(tmp_path, name, SAVED_FORMS[name])
    assert [row.cells for row in rows] == ROWS
    assert not any(row.shares_line for row in rows)


def test_rows_know_their_lines(tmp_path):
    assert [row.line for row in read(tmp_path, "a.csv", 'Title\ntext,label\n"a\nb",x\n\nc,y\n')] == [3, 6]
    assert [row.line for row in read(tmp_path, "a.json", "\n" + json.dumps(ROWS, indent=1))] == [3, 7]


def test_a_cell_that_is_a_known_name_is_not_the_header(tmp_path):
    rows = read(tmp_path, "a.csv", "body,kind\nhello,text\n")
    assert [row.cells for row in rows] == [{"body": "hello", "kind": "text"}]


MALFORMED = {
    "empty.csv": ("", "no rows"),
    "header.csv": ("text,label\n", "no rows"),
    "empty.json": ("[]", "no rows"),
    "quote.csv": ('text,label\na,x\n"b,y\nc,z\n', "line 3: a quote is unclosed"),
    "wide.csv": ("text,label\na, b,x\n", "line 2: the row has 3 cells"),
    "twice.csv": ("text,text\na,b\n", "two columns are named 'text'"),
    "columns.csv": ("a," * 30_000, "limit of 20,000 columns"),
    "line.jsonl": (JSONL + '{"text": \n', "line 3: malformed"),
    "first.jsonl": ('{"text": "a"\n' + JSONL, "line 1: malformed"),
    "cut.json": ('[\n{"text": "a"},\n{"text": "b"}', "line 3: malformed or cut-off"),
    "number.jsonl": (JSONL + "7\n", "line 3: a row must be an object"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "cut.jsonl.gz": (gzip.compress(JSONL.encode())[:-12], "gzip file is cut off"),
    "damaged.parquet": (b"PAR1 and no more", "damaged"),
    "book.xlsx": (b"PK", "CSV UTF-8"),
    "notes.doc": ("text", "does not tell the format"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name):
    content, cause = MALFORMED[name]
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read(tmp_path, name, content)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        list(read_rows(tmp_path / "gone.csv"))
    with pytest.raises(DataError, match="is a folder"):
        list(read_rows(tmp_path))


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_rows, "MAX_ROW_CHARACTERS", 50)
    monkeypatch.setattr(json_rows, "MAX_JSON_ARRAY_CHARACTERS", 50)
    with pytest.raises(DataError, match=r"line 2: .* limit of 50"):
        read(tmp_path, "a.csv", "text\n" + "a" * 51)
    with pytest.raises(DataError, match="Save it as JSON Lines"):
        read(tmp_path, "a.json", json.dumps(ROWS, indent=1))


cells = st.text('ab伞 ,;|\t\n"', max_size=8).map(lambda middle: f"x{middle}y")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_csv_reads_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("text", "label"), *rows])
    assert [tuple(row.cells.values()) for row in read_rows(path, known=["text", "label"])] == rows
