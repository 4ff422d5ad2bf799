"""Rows of the one sheet of a workbook that holds the table."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paircore.errors import DataError
from paircore.files.answer_rows import MARK
from paircore.files.columns import KNOWN_NAMES
from paircore.files.limits import MAX_LINES_ABOVE_HEADER
from paircore.files.rows import Row, cell_text, name_key
from paircore.files.workbook_size import check_workbook_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")

_ID_AND_LABEL = {name_key(name) for role in ("id", "label") for name in KNOWN_NAMES[role]}
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")

Grid = list[list[Any]]


def read_workbook_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    known_keys = {name_key(name) for name in known}
    with _explained(path):
        check_workbook_size(path)
        grid = _table_grid(path, known_keys)
    if not grid:
        return
    top = _header_index(grid, known_keys)
    names = [cell_text(cell) for cell in grid[top]]
    for name, count in Counter(names).items():
        if count > 1 and name_key(name) in known_keys:
            raise DataError(f"{path}, row {top + 1}: two columns are named {name!r}. Rename one.")
    for number, cells in enumerate(grid[top + 1 :], top + 2):
        if cells != grid[top] and any(map(cell_text, cells)):
            yield Row(number, {name: cell for name, cell in zip(names, cells, strict=True) if name})


def _table_grid(path: Path, known_keys: set[str]) -> Grid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    # Given a path, the library would go by the suffix, which exports often get wrong.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        best_rank, best = 0, None
        best_names: list[str] = []
        for about in workbook.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name)
                rank = _rank(sheet.to_python(False, nrows=MAX_LINES_ABOVE_HEADER + 2), known_keys)
                if rank > best_rank:
                    best_rank, best_names, best = rank, [], sheet
                if rank and rank == best_rank:
                    best_names.append(about.name)
        if len(best_names) > 1:
            raise DataError(
                f"{path}: the sheets {' and '.join(map(repr, best_names[:10]))} could each hold the rows. "
                "Hide all but one, or save each as a file of its own."
            )
        return _unmerged(best.to_python(False), best.merged_cell_ranges or []) if best else []


def _rank(head: Grid, known_keys: set[str]) -> int:
    """An empty sheet ranks below notes, notes below a list of labels, and that below a table of texts."""
    if not head:
        return 0
    top = _header_index(head, known_keys)
    hits = known_keys.intersection(_name_keys(head[top])) if len(head) > top + 1 else set()
    # The other sheet that `suggest` writes may well have a name that the user gave to a column.
    return 1 + bool(hits) + bool(hits - _ID_AND_LABEL) + 3 * (MARK in head[top])


def _header_index(grid: Grid, known_keys: set[str]) -> int:
    """The row with the most known names, or else the first with several cells, since a title has one."""
    head = [_name_keys(cells) for cells in grid[: MAX_LINES_ABOVE_HEADER + 1]]

    def rank(index: int) -> tuple[int, int]:
        keys, above = head[index], max(map(len, head[:index]), default=0)
        hits = len(known_keys.intersection(keys))
        # One known word below a row as wide is more likely a label such as "title" than a header.
        return hits if hits > 1 or hits == len(keys) or len(keys) > above else 0, min(len(keys), 2)

    return max(range(len(head)), key=rank)


def _name_keys(cells: list[Any]) -> list[str]:
    return [key for cell in cells if (key := name_key(cell_text(cell)[:200]))]


def _unmerged(grid: Grid, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> Grid:
    """A label that is merged down over several rows belongs to each, but only the first holds it."""
    for (top, left), (bottom, _) in merged:
        for cells in grid[top + 1 : bottom + 1]:
            if left < len(cells) and any(map(cell_text, cells)):
                cells[left] = grid[top][left]
    return grid


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError, PasswordError

    try:
        yield
    except BaseException as error:
        expected = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
        # A panic in the library is no Exception, and its class can't be imported.
        if not isinstance(error, expected) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, PasswordError) or _ENCRYPTED in path.read_bytes():
            raise DataError(f"{path} is locked with a password. Save a copy without one.") from None
        raise DataError(
            f"{path} is damaged, cut off or not a workbook ({error}). "
            'If a spreadsheet program opens it, save it there as .xlsx or as "CSV UTF-8".'
        ) from None
