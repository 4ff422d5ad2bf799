"""Rows of one sheet of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import ParseError

from paircore.errors import DataError
from paircore.io.columns.header import NamePaths
from paircore.io.read.header import check_repeats, column_names
from paircore.io.read.workbook.header import Grid, Merged, find_sheet_header
from paircore.io.read.workbook.sheets import choose_sheet, sheet_names
from paircore.io.read.workbook.size import UsedCells, compacted, sparse_sheets
from paircore.io.rows import Row, cell_text, listed, unique_names

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")

_LIST_OF_LABELS = re.compile(r"Choices|.+_choices")
"""The sheets that labelpair writes for its dropdowns."""
_COMPOUND_FILE = bytes.fromhex("d0cf11e0")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


@dataclass(frozen=True, slots=True)
class SheetRow(Row):
    """A row of a workbook, which also describes its sheet and header."""

    sheet: str = ""
    other_sheets: tuple[str, ...] = ()
    header_line: int = 0
    """The number of the header's last row, from 1, or 0 where the sheet has no header."""
    paths: NamePaths = field(default_factory=dict)
    """Of the columns that are under headings."""
    numbers: Mapping[str, int] = field(default_factory=dict)
    """Of the columns, where A is 1."""


def read_workbook_rows(path: Path, known_keys: set[str], wanted: str | None) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    with _explained(path):
        sparse = sparse_sheets(path)
        # Given a path, the library would go by the suffix, which exports often get wrong.
        file, kept = compacted(path, sparse) if sparse else (path.open("rb"), {})
        with file, CalamineWorkbook.from_filelike(file) as workbook:
            if (sheet := choose_sheet(path, workbook, known_keys, wanted)) is None:
                return
            names = [name for name in sheet_names(workbook) if not _LIST_OF_LABELS.fullmatch(name)]
            others = tuple(name for name in names if name != sheet.name)
            grid, merged = sheet.to_python(False), sheet.merged_cell_ranges or []
    row, make = None, partial(SheetRow, sheet=sheet.name, other_sheets=others)
    for row in _rows(path, grid, merged, known_keys, kept.get(sheet.name), make) if grid else ():
        yield row
    if row is None and others:
        raise DataError(
            f"{path}: the sheet {sheet.name!r} has no rows: it is empty or holds only a header. "
            f"Give --sheet one of the others: {listed(others, 30)}."
        )


def _rows(
    path: Path,
    grid: Grid,
    merged: Merged,
    known_keys: set[str],
    kept: UsedCells | None,
    make: Callable[..., SheetRow],
) -> Iterator[SheetRow]:
    """`kept` has the rows and columns of the sheet that are in the grid, if not all are."""
    lines: Sequence[int] = kept.rows if kept else range(1, len(grid) + 1)
    numbers: Sequence[int] = kept.columns if kept else range(1, len(grid[0]) + 1)
    header = find_sheet_header(grid, merged, known_keys)
    header_rows, body = grid[header.start : header.end], grid[header.end :]
    header_line = lines[header.end - 1] if header_rows else 0
    _unmerge(grid, [each for each in merged if each[0][0] >= header.end])
    names = column_names(header.paths)
    check_repeats(header.paths, known_keys, f"{path}, row {header_line}")
    unique = unique_names([name or f"Column {number}" for name, number in zip(names, numbers, strict=False)])
    in_use = {
        place: name
        for place, name in enumerate(unique)
        if names[place] or any(cells[place] != "" for cells in body)
    }
    make = partial(
        make,
        header_line=header_line,
        paths={name: header.paths[place] for place, name in in_use.items() if header.paths[place][1:]},
        numbers={name: numbers[place] for place, name in in_use.items()},
    )
    for line, cells in zip(lines[header.end :], body, strict=False):
        if cells not in header_rows and any(map(cell_text, cells)):
            yield make(line, {name: cells[place] for place, name in in_use.items()})


def _unmerge(grid: Grid, merged: Merged) -> None:
    """A label that is merged down over several rows belongs to each, but only the first holds it."""
    for (top, left), (bottom, _) in merged:
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells) and any(map(cell_text, cells)):
                cells[left] = grid[top][left]


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except BaseException as error:
        expected = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ParseError)
        # A panic in the library is no Exception, and its class can't be imported.
        if not isinstance(error, expected) and type(error).__name__ != "PanicException":
            raise
        if _is_locked(path):
            raise DataError(f"{path} is locked with a password. Save a copy without one.") from None
        raise DataError(
            f"{path} is damaged, cut off or not a workbook ({error}). "
            'If a spreadsheet program opens it, save it there as .xlsx or as "CSV UTF-8".'
        ) from None


def _is_locked(path: Path) -> bool:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    if not (content := path.read_bytes()).startswith(_COMPOUND_FILE):
        return False
    if _ENCRYPTED in content:
        return True
    # The library tells a locked .xls from a damaged one only by a path that ends in just that.
    with TemporaryDirectory(prefix="labelpair-") as folder:
        (copy := Path(folder, "copy.xls")).write_bytes(content)
        try:
            CalamineWorkbook.from_path(copy).close()
        except CalamineError as error:
            return isinstance(error, PasswordError)
    return False
