"""What the workbook writer does with the disk."""

import errno
import gc
import sys
import zipfile

import pytest

from paircore.io.write.tables import write_xlsx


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
