"""Measuring a workbook before it is read, since running out of memory ends the process."""

import re
import struct
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from paircore.errors import DataError
from paircore.io.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

# A cell that has only a style closes itself, and costs nothing.
FILLED_CELL = re.compile(rb"[<:]c [^<>]{0,200}?\br=[\"']([A-Z]{1,7})(\d{1,10})[\"'][^<>/]{0,200}>")

_BLOCK_BYTES = 1 << 22
_LONGEST_TAG = 512
_SMALL_GRID = 500_000
"""Cells, which take about 50 bytes each even if they are empty."""
_LARGE_GRID = 3_000_000
_MOST_EMPTY_PER_FILLED = 1000
# The DIMENSIONS record of a sheet in the older format: its first and last rows and columns.
_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00(..\x00\x00..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL)


@dataclass(frozen=True, slots=True)
class UsedCells:
    """The rows and columns of a sheet that hold anything, by their numbers from 1, in order."""

    rows: list[int]
    columns: list[int]
    count: int


def sparse_sheets(path: Path) -> dict[str, UsedCells]:
    """The parts of the workbook that are mostly empty rows or columns. One over a limit is refused."""
    if not zipfile.is_zipfile(path):
        _check_bytes(path, path.stat().st_size)
        _check_older_format(path)
        return {}
    sparse = {}
    with zipfile.ZipFile(path) as archive:
        _check_bytes(path, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            if "worksheets/" in part.filename.lower():
                with archive.open(part) as sheet:
                    used = _used_cells(sheet)
                if used.count and _is_sparse(path, used):
                    sparse[part.filename] = used
    return sparse


@lru_cache(maxsize=1024)
def column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


@lru_cache(maxsize=1024)
def column_letters(number: int) -> bytes:
    higher, last = divmod(number - 1, 26)
    return column_letters(higher) + bytes([ord("A") + last]) if number else b""


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_WORKBOOK_BYTES:
        raise DataError(
            f"{path} unpacks to {size:,} bytes, over the limit of {MAX_WORKBOOK_BYTES:,}. "
            'Save the sheet as "CSV UTF-8", which has no such limit.'
        )


def _check_older_format(path: Path) -> None:
    """It is not packed, so a sheet with more cells than the file has bytes is nearly empty."""
    content = path.read_bytes()
    for record in _DIMENSIONS.findall(content):
        _, rows, _, columns = struct.unpack("<IIHH", record)
        if rows * columns > max(_LARGE_GRID, len(content)):
            raise DataError(
                f"{path}: a sheet reaches to column {column_letters(columns).decode()} and row {rows:,}, but "
                "is nearly empty. Delete any stray cell out there, or save it as .xlsx."
            )


def _used_cells(sheet: IO[bytes]) -> UsedCells:
    columns: set[bytes] = set()
    rows: set[int] = set()
    count, tail = 0, b""
    while block := sheet.read(_BLOCK_BYTES):
        if cells := FILLED_CELL.findall(tail + block):
            letters, numbers = map(set, zip(*cells, strict=True))
            columns |= letters
            rows.update(map(int, numbers))
            count += len(cells)
        tail = block[-_LONGEST_TAG:]
    return UsedCells(sorted(rows), sorted(map(column_number, columns)), count)


def _is_sparse(path: Path, used: UsedCells) -> bool:
    in_use, whole = len(used.rows) * len(used.columns), used.rows[-1] * used.columns[-1]
    limit = min(MAX_SHEET_CELLS, max(_LARGE_GRID, _MOST_EMPTY_PER_FILLED * used.count))
    if in_use > limit:
        raise DataError(
            f"{path}: a sheet uses {len(used.columns):,} columns and {len(used.rows):,} rows, over the limit "
            f'of {limit:,} cells. Delete any stray cells, or save it as "CSV UTF-8".'
        )
    return whole > min(MAX_SHEET_CELLS, 2 * in_use + _SMALL_GRID)
