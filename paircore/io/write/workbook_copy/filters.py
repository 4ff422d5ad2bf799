"""Taking new columns into a sheet's filter or table, so that sorting moves the results with their rows."""

from collections.abc import Mapping

from paircore.io.cell_references import Area
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.elements import Element, add, add_section, recount
from paircore.io.write.workbook_copy.outline import SheetOutline


def filter_columns(book: Book, sheet: SheetOutline, new: Mapping[str, int], last_line: int) -> None:
    first, last = min(new.values()), max(new.values())
    for part, area in sheet.tables.items():
        # The columns of a query's table are those of its query.
        is_plain = book.package.read(part).get("tableType", "worksheet") == "worksheet"
        has_header = book.package.read(part).get("headerRowCount") != "0"
        if is_plain and (area.top - (not has_header), area.right) == (sheet.header_line, first - 1):
            _widen_table(book.package.edit(part), new)
            return
    own = sheet.root.find("{*}autoFilter")
    if own is not None and own.get("ref"):
        area = Area.of(own.get("ref"))
    else:
        area = Area(min(sheet.used_columns), sheet.header_line, last, last_line)
    area = area._replace(right=max(area.right, last))
    # Excel refuses a filter that overlaps a table.
    if not area.top <= sheet.header_line <= area.bottom or any(map(area.overlaps, sheet.tables.values())):
        return
    if own is None:
        own = add_section(sheet.root, "autoFilter")
    own.set("ref", area.reference())
    for order in (*own.iterfind("{*}sortState"), *sheet.root.iterfind("{*}sortState")):
        _widen(order, last)
    book.name_filter(sheet.name, area)


def _widen_table(table: Element, new: Mapping[str, int]) -> None:
    for each in (table, *table.iter("{*}autoFilter", "{*}sortState")):
        _widen(each, max(new.values()))
    for columns in table.iterfind("{*}tableColumns"):
        highest = max((int(column.get("id", 0)) for column in columns), default=0)
        for number, name in enumerate(new, highest + 1):
            add(columns, "tableColumn", id=number, name=name)
        recount(columns)


def _widen(element: Element, right: int) -> None:
    if element.get("ref"):
        area = Area.of(element.get("ref"))
        element.set("ref", area._replace(right=max(area.right, right)).reference())
