"""The table of formats, and what the workbook writer does with the disk."""

import errno
import gc
import json
import sys
import zipfile

import pytest

from paircore.io.write.tables import FILE_FORMATS, FileFormat, write_xlsx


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


def test_json_lines_keep_any_name_and_each_cells_type(tmp_path):
    rows = [["伞", 1], [None, 1.0], ["伞", True]]
    FILE_FORMATS[".jsonl"].write(tmp_path / "a.jsonl", {'5% "b"': str, "n": float}, rows)
    assert (tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines() == [
        json.dumps({'5% "b"': text, "n": number}, ensure_ascii=False) for text, number in rows
    ]
