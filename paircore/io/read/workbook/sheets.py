"""Which sheet of a workbook holds the table."""

from pathlib import Path
from typing import TYPE_CHECKING

from paircore.errors import DataError
from paircore.io.annotation.answers import MARK
from paircore.io.columns.cell_kinds import is_prose
from paircore.io.columns.known_names import MEANINGS, TEXT_ROLES
from paircore.io.columns.results import find_facets
from paircore.io.limits import MAX_LINES_ABOVE_HEADER
from paircore.io.read.header import MAX_HEADER_ROWS
from paircore.io.read.workbook.header import Grid, header_index, name_keys
from paircore.io.rows import cell_text, listed, name_key

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_NOT_TEXTS = {key for key, meaning in MEANINGS.items() if meaning.role not in TEXT_ROLES}
_NAMES_TEXTS, _WRITTEN_BY_LABELPAIR = 3, 4
_FEWEST_TEXTS = 3


class MissingSheetError(DataError):
    """A workbook lacks the chosen sheet, which may have been meant for another workbook."""


def sheet_names(workbook: "CalamineWorkbook", *, hidden_too: bool = False) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    return [
        about.name
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and (hidden_too or about.visible == SheetVisibleEnum.Visible)
    ]


def choose_sheet(
    path: Path, workbook: "CalamineWorkbook", known_keys: set[str], wanted: str | None
) -> "CalamineSheet | None":
    """`wanted` is the user's choice: a name, or a number among the visible sheets, from 1."""
    if wanted is not None and (name := _named(workbook, wanted)):
        return workbook.get_sheet_by_name(name)
    best_rank, best = 0, None
    best_names: list[str] = []
    texts = {}
    for name in sheet_names(workbook):
        sheet = workbook.get_sheet_by_name(name)
        rank = _rank(head := sheet.to_python(False, nrows=MAX_LINES_ABOVE_HEADER + 2), known_keys)
        if 0 < rank < _NAMES_TEXTS:
            texts[name] = _prose_rows(head) * max(1, sheet.height / len(head))
        if rank > best_rank:
            best_rank, best_names, best = rank, [], sheet
        if rank and rank == best_rank:
            best_names.append(name)
    # Where labelpair wrote the workbook, a sheet that it lacks was named for the user's other files.
    if wanted is not None and best_rank < _WRITTEN_BY_LABELPAIR:
        raise MissingSheetError(
            f"{path} has no sheet {wanted!r}. Give --sheet the name or the number of one of "
            f"these: {listed(sheet_names(workbook), 30)}."
        )
    # Where no header names a text, the sheet with by far the most rows of prose holds the table.
    if best_rank < _NAMES_TEXTS and len(texts) > 1 and (most := max(texts.values())) >= _FEWEST_TEXTS:
        best_names = [name for name, count in texts.items() if 2 * count > most]
        best = workbook.get_sheet_by_name(best_names[0])
    if len(best_names) > 1:
        raise DataError(
            f"{path}: the sheets {' and '.join(map(repr, best_names[:10]))} could each hold the rows. "
            "Choose one with --sheet NAME, or hide the others."
        )
    return best


def _named(workbook: "CalamineWorkbook", wanted: str) -> str | None:
    """A name comes before a number, since a sheet may be called 2024, or 2."""
    names = sheet_names(workbook, hidden_too=True)
    by_number = {str(number): name for number, name in enumerate(sheet_names(workbook), 1)}
    by_key = {name_key(name): name for name in reversed(names)}
    return wanted if wanted in names else by_number.get(wanted.strip()) or by_key.get(name_key(wanted))


def _rank(head: Grid, known_keys: set[str]) -> int:
    """An empty sheet ranks below notes, notes below a list of labels, and that below a table of texts."""
    if not head:
        return 0
    top = header_index(head, known_keys)
    # Any other sheet that labelpair writes may well have a name that the user gave to a column.
    if any(MARK in cells or find_facets(map(str, cells)) for cells in head[top : top + MAX_HEADER_ROWS]):
        return _WRITTEN_BY_LABELPAIR
    hits = known_keys.intersection(name_keys(head[top])) if len(head) > top + 1 else set()
    return 1 + bool(hits) + bool(hits - _NOT_TEXTS)


def _prose_rows(head: Grid) -> int:
    return sum(any(is_prose(cell_text(cell)) for cell in cells) for cells in head)
