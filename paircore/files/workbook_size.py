"""Refusing a workbook that is too large before it is read, since running out of memory ends the process."""

import re
import zipfile
from pathlib import Path
from typing import IO

from paircore.errors import DataError
from paircore.files.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

# A cell that has only a style closes itself, and costs nothing.
_FILLED_CELL = re.compile(rb"[<:]c [^<>]{0,200}?\br=[\"']([A-Z]{1,7})(\d{1,10})[\"'][^<>/]{0,200}>")
_BLOCK_BYTES = 1 << 22
_LONGEST_TAG = 512


def check_workbook_size(path: Path) -> None:
    # The older format is not packed, and its whole grid is within the limit on cells.
    if not zipfile.is_zipfile(path):
        _check_bytes(path, path.stat().st_size)
        return
    with zipfile.ZipFile(path) as archive:
        _check_bytes(path, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            if "worksheets/" in part.filename.lower():
                with archive.open(part) as sheet:
                    _check_cells(path, sheet)


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_WORKBOOK_BYTES:
        raise DataError(
            f"{path} unpacks to {size:,} bytes, over the limit of {MAX_WORKBOOK_BYTES:,}. "
            'Save the sheet as "CSV UTF-8", which has no such limit.'
        )


def _check_cells(path: Path, sheet: IO[bytes]) -> None:
    last_column, last_row, tail = b"A", 1, b""
    while block := sheet.read(_BLOCK_BYTES):
        if cells := _FILLED_CELL.findall(tail + block):
            columns, rows = map(set, zip(*cells, strict=True))
            last_column = max(last_column, *columns, key=_column_number)
            last_row = max(last_row, *map(int, rows))
        tail = block[-_LONGEST_TAG:]
    if _column_number(last_column) * last_row > MAX_SHEET_CELLS:
        raise DataError(
            f"{path}: a sheet reaches to column {last_column.decode()} and row {last_row:,}, over the limit "
            f'of {MAX_SHEET_CELLS:,} cells. Delete any stray cell out there, or save it as "CSV UTF-8".'
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
