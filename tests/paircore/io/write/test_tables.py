"""The table of formats, and what the workbook writer does with the disk."""

import csv
import errno
import gc
import io
import json
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.io.write.tables import FILE_FORMATS, write_csv, write_xlsx


def test_scratch_files_are_beside_the_output_and_go(tmp_path, monkeypatch):
    def rows():
        seen.extend(path.name for path in tmp_path.iterdir())
        yield ["a"]

    seen = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    write_xlsx(tmp_path / "a.xlsx", {"text": str}, rows())
    assert [name[:6] for name in seen] == ["a.xlsx", "a.xlsx"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.xlsx"]


def test_a_full_disk_is_one_error_and_no_traceback(tmp_path, monkeypatch):
    def write(archive, *arguments, real=zipfile.ZipFile.write):
        if archive.namelist():
            raise OSError(errno.ENOSPC, "No space left on device")
        real(archive, *arguments)

    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    monkeypatch.setattr(zipfile.ZipFile, "write", write)
    with pytest.raises(OSError, match="No space left"):
        write_xlsx(tmp_path / "a.xlsx", {"text": str}, [["a"]])
    gc.collect()
    assert (ignored, [path.name for path in tmp_path.iterdir()]) == ([], ["a.xlsx"])


def test_json_lines_keep_any_name_and_each_cells_type(tmp_path):
    rows = [["伞", 1], [None, 1.0], ["伞", True]]
    FILE_FORMATS[".jsonl"].write(tmp_path / "a.jsonl", {'5% "b"': str, "n": float}, rows)
    assert (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines() == [
        json.dumps({'5% "b"': text, "n": number}, ensure_ascii=False) for text, number in rows
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.text('a电",;\t\r\n ') | st.none() | st.floats(0, 1), min_size=1, max_size=3)))
def test_csv_is_quoted_as_the_standard_library_quotes_it(tmp_path_factory, rows):
    write_csv(path := tmp_path_factory.mktemp("csv") / "a.csv", {"a,b": str}, rows)
    csv.writer(expected := io.StringIO()).writerows([["a,b"], *rows])
    assert path.read_bytes().decode("utf-8-sig") == expected.getvalue()
