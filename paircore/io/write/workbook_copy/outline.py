"""A first pass over a sheet, which finds where the results are or can go."""

from collections.abc import Sequence
from dataclasses import dataclass

from paircore.io.cell_references import Area
from paircore.io.columns.results import ResultColumns
from paircore.io.write.tables import MAX_XLSX_COLUMNS
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.cells import RowStream, cells_of, is_filled, stored_values
from paircore.io.write.workbook_copy.elements import Element, UncopyableError


@dataclass(frozen=True)
class SheetOutline:
    """All that is known of a sheet without its rows."""

    name: str
    part: str
    root: Element
    """The sheet's XML, with no rows."""
    extent: Area
    """From A1 to the last cell, whatever the sheet says of itself."""
    header_line: int
    header: dict[int, str | int]
    """The stored values of the header's last row."""
    header_style: str | None
    facet: ResultColumns
    result_columns: dict[str, int]
    """Those of the facet that an earlier run wrote."""
    used_columns: set[int]
    tables: dict[str, Area]
    """Excel's tables, by their parts."""
    totals_lines: set[int]
    """The rows of those tables that hold their totals."""

    def free_columns(self, names: Sequence[str]) -> dict[str, int]:
        """The first empty columns in a row after the header, so that a far stray cell doesn't move them."""
        if not names:
            return {}
        for start in (max(self.header, default=0) + 1, min(self.used_columns)):
            for first in range(start, MAX_XLSX_COLUMNS - len(names) + 2):
                if self.used_columns.isdisjoint(columns := range(first, first + len(names))):
                    return dict(zip(names, columns, strict=True))
        raise UncopyableError(f"its sheet {self.name!r} has no {len(names)} empty columns side by side")


def read_outline(book: Book, name: str, header_line: int, facet: ResultColumns) -> SheetOutline:
    if (part := book.sheet_part(name)) is None:
        raise UncopyableError(f"its sheet {name!r} is not a worksheet")
    used: set[int] = set()
    header: dict[int, str | int] | None = None
    lowest: dict[int, str | int] = {}
    header_style, right, line = None, 1, 1
    with book.package.open(part) as file:
        for line, row in (rows := RowStream(file)):
            cells = cells_of(row)
            used.update([column for column in cells.keys() - used if is_filled(cells[column])])
            right = max(right, max(cells, default=0))
            if line <= header_line:
                # A name that is merged down through the header is stored in its first row.
                lowest |= (values := stored_values(cells))
                if line == header_line:
                    header, header_style = values, cells[max(values)].get("s") if values else None
        root = rows.without_rows()
    if header is None:
        raise UncopyableError(f"its row {header_line} is not stored")
    tables, totals_lines = _tables(book, part, root)
    merged = (Area.of(each.get("ref", "")) for each in root.iterfind("{*}mergeCells/{*}mergeCell"))
    for columns in {area.columns for area in (*merged, *tables.values()) if area.bottom >= header_line}:
        used.update(columns)
    found = {
        facet.name(suffix): column
        for column, text in sorted(book.texts(lowest).items(), reverse=True)
        if (suffix := facet.suffix_of(text))
    }
    extent = Area(1, 1, right, line)
    return SheetOutline(
        name, part, root, extent, header_line, header, header_style, facet, found, used, tables, totals_lines
    )


def _tables(book: Book, sheet_part: str, sheet: Element) -> tuple[dict[str, Area], set[int]]:
    areas: dict[str, Area] = {}
    totals_lines: set[int] = set()
    # The relationships list every link too, so they are read only if there is a table.
    if sheet.find("{*}tableParts") is not None:
        for part in book.package.related(sheet_part, "table").values():
            table = book.package.read(part)
            areas[part] = Area.of(table.get("ref", ""))
            if int(table.get("totalsRowCount", 0)):
                totals_lines.add(areas[part].bottom)
    return areas, totals_lines
