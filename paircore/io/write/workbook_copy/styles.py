"""The few styles that results need, added to a workbook's own unless it has them already."""

from paircore.io.write.tables import ANSWER_COLOUR
from paircore.io.write.tagged_sheets import REVIEW_COLOUR
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.elements import Element, add, recount, section

_TWO_DECIMALS, _TEXT = 2, 49
_PLAIN = {"numFmtId": 0, "fontId": 0, "fillId": 0, "borderId": 0}


def score_style(book: Book) -> int:
    return _number(_add_cell_style(_with_defaults(book), numFmtId=_TWO_DECIMALS, applyNumberFormat=1))


def correction_style(book: Book) -> int:
    """As text, or a typed 00 would become 0, and 1-2 a date. It can be typed into on a protected sheet."""
    root = _with_defaults(book)
    fill = add(section(root, "fills"), "fill")
    add(add(fill, "patternFill", patternType="solid"), "fgColor", rgb=f"FF{ANSWER_COLOUR}")
    applied = {"applyNumberFormat": 1, "applyFill": 1, "applyProtection": 1}
    style = _add_cell_style(root, numFmtId=_TEXT, fillId=_number(fill), **applied)
    add(style, "protection", locked=0)
    return _number(style)


def review_style(book: Book) -> int:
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
