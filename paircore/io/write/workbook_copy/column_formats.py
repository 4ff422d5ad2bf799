"""The widths and styles of the results' columns, and the colour of rows for review."""

from collections.abc import Mapping
from copy import deepcopy

from paircore.io.columns.known_names import CORRECTION, SCORE
from paircore.io.write.tables import DEFAULT_WIDTH
from paircore.io.write.tagged_sheets import WIDTHS
from paircore.io.write.workbook_copy.areas import LAST_ROW, Area
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.elements import Element, add, add_section, section
from paircore.io.write.workbook_copy.outline import SheetOutline
from paircore.io.write.workbook_copy.styles import correction_style, review_style, score_style

_STYLES = {SCORE: score_style, CORRECTION: correction_style}
_MARKED = '"yes"'


def format_columns(book: Book, sheet: Element, new: Mapping[str, int]) -> None:
    """`new` are side by side. They are shown even if the user has hidden all the empty columns."""
    first, last = min(new.values()), max(new.values())
    columns = section(sheet, "cols")
    for each in sheet.findall("{*}cols/{*}col"):
        low, high = _span(each)
        if low <= last and first <= high:
            for kept_low, kept_high in ((low, first - 1), (last + 1, high)):
                if kept_low <= kept_high:
                    each.addprevious(kept := deepcopy(each))
                    kept.attrib.update({"min": str(kept_low), "max": str(kept_high)})
            each.getparent().remove(each)
    for name, column in new.items():
        each = add(
            columns, "col", min=column, max=column, width=WIDTHS.get(name, DEFAULT_WIDTH), customWidth=1
        )
        if name in _STYLES:
            each.set("style", str(_STYLES[name](book)))
    columns[:] = sorted(columns, key=_span)


def column_style(sheet: Element, column: int) -> str | None:
    for each in sheet.iterfind("{*}cols/{*}col"):
        low, high = _span(each)
        if low <= column <= high:
            return each.get("style")
    return None


def colour_reviews(book: Book, sheet: SheetOutline, column: int) -> None:
    area = Area(column, sheet.header_line + 1, column, LAST_ROW)
    for rules in sheet.root.iterfind("{*}conditionalFormatting"):
        is_here = any(area.overlaps(Area.of(each)) for each in rules.get("sqref", "").split())
        if is_here and any(formula.text == _MARKED for formula in rules.iter("{*}formula")):
            return
    priority = max((int(rule.get("priority", 0)) for rule in sheet.root.iter("{*}cfRule")), default=0) + 1
    rules = add_section(sheet.root, "conditionalFormatting", sqref=area.reference())
    rule = add(rules, "cfRule", type="cellIs", dxfId=review_style(book), priority=priority, operator="equal")
    add(rule, "formula").text = _MARKED


def _span(columns: Element) -> tuple[int, int]:
    return int(columns.get("min", 0)), int(columns.get("max", 0))
