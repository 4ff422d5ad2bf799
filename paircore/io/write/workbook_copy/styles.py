"""The widths, styles and colours of the results' columns. A style that a workbook has already is reused."""

from collections.abc import Mapping
from copy import deepcopy

from paircore.io.cell_references import LAST_ROW, Area
from paircore.io.columns.results import ResultColumns
from paircore.io.write.tables import ANSWER_COLOUR, DEFAULT_WIDTH
from paircore.io.write.tagged_sheets import REVIEW_COLOUR, WIDTHS
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.elements import Element, add, add_section, recount, section
from paircore.io.write.workbook_copy.outline import SheetOutline

_MARKED = '"yes"'
_TWO_DECIMALS, _TEXT = 2, 49
_PLAIN = {"numFmtId": 0, "fontId": 0, "fillId": 0, "borderId": 0}


def format_columns(book: Book, sheet: Element, new: Mapping[str, int], facet: ResultColumns) -> None:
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
        width = WIDTHS.get(facet.suffix_of(name) or "", DEFAULT_WIDTH)
        each = add(columns, "col", min=column, max=column, width=width, customWidth=1)
        if style := {facet.score: _score_style, facet.correction: _correction_style}.get(name):
            each.set("style", str(style(book)))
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
    rule = add(rules, "cfRule", type="cellIs", dxfId=_review_style(book), priority=priority, operator="equal")
    add(rule, "formula").text = _MARKED


def _span(columns: Element) -> tuple[int, int]:
    return int(columns.get("min", 0)), int(columns.get("max", 0))


def _score_style(book: Book) -> int:
    return _number(_add_cell_style(_with_defaults(book), numFmtId=_TWO_DECIMALS, applyNumberFormat=1))


def _correction_style(book: Book) -> int:
    """As text, or a typed 00 would become 0, and 1-2 a date. It can be typed into on a protected sheet."""
    root = _with_defaults(book)
    fill = add(section(root, "fills"), "fill")
    add(add(fill, "patternFill", patternType="solid"), "fgColor", rgb=f"FF{ANSWER_COLOUR}")
    applied = {"applyNumberFormat": 1, "applyFill": 1, "applyProtection": 1}
    style = _add_cell_style(root, numFmtId=_TEXT, fillId=_number(fill), **applied)
    add(style, "protection", locked=0)
    return _number(style)


def _review_style(book: Book) -> int:
    """For a conditional format, whose styles are numbered apart."""
    style = add(section(_with_defaults(book), "dxfs"), "dxf")
    add(add(add(style, "fill"), "patternFill"), "bgColor", rgb=f"FF{REVIEW_COLOUR}")
    return _number(style)


def _add_cell_style(root: Element, **attributes: int) -> Element:
    return add(section(root, "cellXfs"), "xf", **(_PLAIN | {"xfId": 0} | attributes))


def _number(new: Element) -> int:
    """The place of the first style like the one just added, which is taken out again if it is not that."""
    styles, wanted = new.getparent(), _content(new)
    number = next(number for number, each in enumerate(styles) if _content(each) == wanted)
    if styles[number] is not new:
        styles.remove(new)
    recount(styles)
    return number


def _content(style: Element) -> list[tuple[str, dict[str, str]]]:
    return [(each.tag, dict(each.attrib)) for each in style.iter()]


def _with_defaults(book: Book) -> Element:
    """An export may have no styles at all. The first of each list is the default, as is the second fill."""
    root = book.styles()
    fonts, fills, borders, named, cells = (
        section(root, name) for name in ("fonts", "fills", "borders", "cellStyleXfs", "cellXfs")
    )
    if not len(fonts):
        add(font := add(fonts, "font"), "sz", val=11)
        add(font, "name", val="Calibri")
    for pattern in ("none", "gray125")[len(fills) :]:
        add(add(fills, "fill"), "patternFill", patternType=pattern)
    if not len(borders):
        add(borders, "border")
    if not len(named):
        add(named, "xf", **_PLAIN)
    if not len(cells):
        _add_cell_style(root)
    for each in (fonts, fills, borders, named, cells):
        recount(each)
    return root
