"""A workbook's size: refusing one that would exhaust memory, and compacting a sheet with a far stray cell."""

import io
import re
import shutil
import struct
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from paircore.errors import DataError
from paircore.io.cell_references import Area, column_letters, column_number
from paircore.io.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

# A cell that has only a style closes itself, and costs nothing.
_FILLED_CELL = re.compile(rb"[<:]c [^<>]{0,200}?\br=[\"']([A-Z]{1,7})(\d{1,10})[\"'][^<>/]{0,200}>")

_BLOCK_BYTES = 1 << 22
_LONGEST_TAG = 512
_SMALL_GRID = 500_000
"""Cells, which take about 50 bytes each even if they are empty."""
_LARGE_GRID = 3_000_000
_MOST_EMPTY_PER_FILLED = 1000
# The DIMENSIONS record of a sheet in the older format: its first and last rows and columns.
_DIMENSIONS = re.compile(rb"\x00\x02\x0e\x00(..\x00\x00..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00", re.DOTALL)
_MERGED = re.compile(rb"(mergeCell ref=[\"'])([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})")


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
                f"{path}: a sheet reaches to column {column_letters(columns)} and row {rows:,}, but "
                "is nearly empty. Delete any stray cell out there, or save it as .xlsx."
            )


def _used_cells(sheet: IO[bytes]) -> UsedCells:
    columns: set[bytes] = set()
    rows: set[int] = set()
    count, tail = 0, b""
    while block := sheet.read(_BLOCK_BYTES):
        if cells := _FILLED_CELL.findall(tail + block):
            letters, numbers = map(set, zip(*cells, strict=True))
            columns |= letters
            rows.update(map(int, numbers))
            count += len(cells)
        tail = block[-_LONGEST_TAG:]
    return UsedCells(sorted(rows), sorted(column_number(each.decode()) for each in columns), count)


def _is_sparse(path: Path, used: UsedCells) -> bool:
    in_use, whole = len(used.rows) * len(used.columns), used.rows[-1] * used.columns[-1]
    limit = min(MAX_SHEET_CELLS, max(_LARGE_GRID, _MOST_EMPTY_PER_FILLED * used.count))
    if in_use > limit:
        raise DataError(
            f"{path}: a sheet uses {len(used.columns):,} columns and {len(used.rows):,} rows, over the limit "
            f'of {limit:,} cells. Delete any stray cells, or save it as "CSV UTF-8".'
        )
    return whole > min(MAX_SHEET_CELLS, 2 * in_use + _SMALL_GRID)


def compacted(path: Path, sparse: Mapping[str, UsedCells]) -> tuple[io.BytesIO, dict[str, UsedCells]]:
    """The workbook with those parts' empty rows and columns taken out, and what is left, by sheet."""
    copy = io.BytesIO()
    with (
        zipfile.ZipFile(path) as archive,
        zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for part in dict.fromkeys(archive.namelist()):
            if part in sparse:
                packed.writestr(part, _renumbered(archive.read(part), sparse[part]))
            elif part.lower().endswith((".xml", ".rels")):
                with archive.open(part) as source, packed.open(part, "w") as target:
                    shutil.copyfileobj(source, target)
        by_file = {part.rpartition("/")[2].lower(): used for part, used in sparse.items()}
        by_sheet = {sheet: by_file[file] for sheet, file in _sheet_files(archive).items() if file in by_file}
    copy.seek(0)
    return copy, by_sheet


def _renumbered(sheet: bytes, used: UsedCells) -> bytes:
    def cell(match: re.Match[bytes]) -> bytes:
        column = bisect_right(used.columns, column_number(match[1].decode()))
        place = f"{column_letters(column)}{bisect_right(used.rows, int(match[2]))}".encode()
        return sheet[match.start() : match.start(1)] + place + sheet[match.end(2) : match.end()]

    def merged(match: re.Match[bytes]) -> bytes:
        left = bisect_left(used.columns, column_number(match[2].decode())) + 1
        top = bisect_left(used.rows, int(match[3])) + 1
        right = max(left, bisect_right(used.columns, column_number(match[4].decode())))
        bottom = max(top, bisect_right(used.rows, int(match[5])))
        return match[1] + Area(left, top, right, bottom).reference().encode()

    return _MERGED.sub(merged, _FILLED_CELL.sub(cell, sheet))


def _sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    def elements(file: str) -> list[dict[str, str]]:
        part = next((name for name in archive.namelist() if name.lower().endswith(f"/{file}")), None)
        tree = ElementTree.fromstring(archive.read(part)).iter() if part else ()
        return [{key.rpartition("}")[2]: value for key, value in each.items()} for each in tree]

    files = {each.get("Id"): each.get("Target", "") for each in elements("workbook.xml.rels")}
    return {
        each["name"]: files.get(each["id"], "").rpartition("/")[2].lower()
        for each in elements("workbook.xml")
        if "name" in each and "id" in each
    }
