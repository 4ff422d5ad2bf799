"""Rows of one sheet of a workbook."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from paircore.errors import DataError
from paircore.files.rows import Row, cell_text, name_key, unique_names
from paircore.files.sheets import Grid, WantedSheet, choose_sheet, header_index, sheet_names
from paircore.files.workbook_size import check_workbook_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")

_COMPOUND_FILE = bytes.fromhex("d0cf11e0")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


@dataclass(frozen=True, slots=True)
class SheetRow(Row):
    sheet: str = ""
    other_sheets: tuple[str, ...] = ()
    header_line: int = 0
    """The number of the header's last row, from 1, or 0 where the sheet has no header."""


def read_workbook_rows(path: Path, known_keys: set[str], wanted: WantedSheet) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    with _explained(path):
        check_workbook_size(path)
        # Given a path, the library would go by the suffix, which exports often get wrong.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            if (sheet := choose_sheet(path, workbook, known_keys, wanted)) is None:
                return
            others = tuple(name for name in sheet_names(workbook) if name != sheet.name)
            grid = _unmerged(sheet.to_python(False), sheet.merged_cell_ranges or [])
    row = None
    top = header_index(grid, known_keys) if grid else 0
    for number, cells in _numbered_cells(path, grid, top, known_keys) if grid else ():
        yield (row := SheetRow(number, cells, sheet=sheet.name, other_sheets=others, header_line=top + 1))
    if row is None and others:
        raise DataError(
            f"{path}: the sheet {sheet.name!r} has no rows: it is empty or holds only a header. "
            f"Give {wanted.flag} one of the others: {', '.join(map(repr, others[:30]))}."
        )


def _numbered_cells(
    path: Path, grid: Grid, top: int, known_keys: set[str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    names = [cell_text(cell) for cell in grid[top]]
    for name, count in Counter(names).items():
        if count > 1 and name_key(name) in known_keys:
            raise DataError(f"{path}, row {top + 1}: two columns are named {name!r}. Rename one.")
    body = grid[top + 1 :]
    in_use = {
        place: name
        for place, name in enumerate(unique_names(names))
        if names[place] or any(cells[place] != "" for cells in body)
    }
    for number, cells in enumerate(body, top + 2):
        if cells != grid[top] and any(map(cell_text, cells)):
            yield number, {name: cells[place] for place, name in in_use.items()}


def _unmerged(grid: Grid, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> Grid:
    """A label that is merged down over several rows belongs to each, but only the first holds it."""
    for (top, left), (bottom, _) in merged:
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells) and any(map(cell_text, cells)):
                cells[left] = grid[top][left]
    return grid


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except BaseException as error:
        expected = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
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
