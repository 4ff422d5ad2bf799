"""The rows and cells of a sheet's XML."""

import re
from collections.abc import Iterator
from typing import IO

from paircore.io.cell_references import column_letters, column_number
from paircore.io.write.tables import MAX_XLSX_CELL_CHARACTERS
from paircore.io.write.workbook_copy.elements import (
    Element,
    UncopyableError,
    add,
    iterparse,
    local_name,
    release,
)

_DIGITS = "0123456789"
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
# What XML can't hold is spelt _x0001_, so text that looks like that has its underscore spelt out too.
_ESCAPED = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


class RowStream:
    """Each row of a sheet with its number. A row is emptied when the next one is asked for."""

    def __init__(self, file: IO[bytes]) -> None:
        self._events = iterparse(file, "row")

    def __iter__(self) -> Iterator[tuple[int, Element]]:
        line = 0
        for _, row in self._events:
            # The anchor of a button has an element of this name too.
            if local_name(row.getparent()) != "sheetData":
                continue
            above, line = line, int(row.get("r") or line + 1)
            first = row[0].get("r") if len(row) else None
            if line <= above or (first and first[len(first.rstrip(_DIGITS)) :] != str(line)):
                raise UncopyableError(f"its row {line} is stored out of order")
            yield line, row
            release(row)

    def without_rows(self) -> Element:
        """The rest of the sheet, once every row has been read."""
        root = self._events.root
        if root.getroottree().docinfo.doctype or root.find("{*}sheetData") is None:
            raise UncopyableError("its sheet is not stored as a spreadsheet program stores it")
        root.find("{*}sheetData").clear()
        return root


def cells_of(row: Element) -> dict[int, Element]:
    """By column. A cell with no reference follows the one before it."""
    cells, column = {}, 0
    for cell in row.iterchildren("{*}c"):
        reference = cell.get("r")
        column = column_number(reference.rstrip(_DIGITS)) if reference else column + 1
        cells[column] = cell
    return cells


def is_filled(cell: Element) -> bool:
    """It has a value or a formula, and not just a style."""
    return any(local_name(child) == "f" or any(child.itertext()) for child in cell)


def stored_value(cell: Element) -> str | int:
    """A cell's text, or the number of its shared string."""
    if cell.get("t") == "inlineStr":
        return rich_text(cell.find("{*}is"))
    value = cell.findtext("{*}v") or ""
    return int(value) if value and cell.get("t") == "s" else value


def stored_values(cells: dict[int, Element]) -> dict[int, str | int]:
    return {column: value for column, cell in cells.items() if (value := stored_value(cell)) != ""}


def rich_text(string: Element | None) -> str:
    """Without the phonetic guide that Japanese text may have."""
    runs = () if string is None else string.iter("{*}t")
    return "".join(run.text or "" for run in runs if local_name(run.getparent()) != "rPh")


def cell_at(row: Element, cells: dict[int, Element], line: int, column: int) -> Element:
    """The cell in that column, which is put into `row` and `cells` if it is missing."""
    if column not in cells:
        before = column - 1 if column - 1 in cells else max(filter(column.__gt__, cells), default=None)
        cells[column] = cell = add(row, "c", r=f"{column_letters(column)}{line}")
        if before is None:
            row.insert(0, cell)
        elif cell.getprevious() is not cells[before]:
            cells[before].addnext(cell)
    return cells[column]


def set_value(cell: Element, value: object) -> None:
    """The cell keeps its style. Anything but a number is stored as text, which is never a formula."""
    del cell[:]
    for name in ("t", "cm", "vm"):
        cell.attrib.pop(name, None)
    if isinstance(value, int | float):
        add(cell, "v").text = f"{value:.15g}"
    elif value is not None:
        cell.set("t", "inlineStr")
        # Excel counts UTF-16 units.
        units = str(value).encode("utf-16-le", "replace")[: 2 * MAX_XLSX_CELL_CHARACTERS]
        text = add(add(cell, "is"), "t")
        text.text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", units.decode("utf-16-le", "ignore"))
        text.set(_SPACE, "preserve")
