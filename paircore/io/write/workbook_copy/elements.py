"""Reading and changing the XML of a workbook, whatever namespace and prefix its writer chose."""

from collections.abc import Sequence
from typing import IO, Any, TypeAlias

from lxml import etree

Element: TypeAlias = Any

_PARSING: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
# Excel refuses a file whose elements are in another order.
_ORDERS = {
    "worksheet": """sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection
        protectedRanges scenarios autoFilter sortState dataConsolidate customSheetViews mergeCells phoneticPr
        conditionalFormatting dataValidations""",
    "workbook": """fileVersion fileSharing workbookPr workbookProtection bookViews sheets functionGroups
        externalReferences definedNames calcPr""",
    "styleSheet": "numFmts fonts fills borders cellStyleXfs cellXfs cellStyles dxfs",
}


class UncopyableError(Exception):
    """The workbook's values can be read, but it can't be copied. The message says why."""


def parse(file: IO[bytes]) -> Element:
    return etree.parse(file, etree.XMLParser(**_PARSING)).getroot()


def iterparse(file: IO[bytes], name: str) -> Any:
    return etree.iterparse(file, tag=f"{{*}}{name}", **_PARSING)


def release(element: Element) -> None:
    """Free what `iterparse` has read so far. The parser may still be adding to the element's tail."""
    element.clear(keep_tail=True)
    while element.getprevious() is not None:
        del element.getparent()[0]


def serialise(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def add(parent: Element, name: str, /, **attributes: object) -> Element:
    """A new last child, in its parent's namespace."""
    tag = parent.tag[: parent.tag.find("}") + 1] + name
    return etree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})


def add_section(root: Element, name: str, /, **attributes: object) -> Element:
    """A new child of a part's root, at the place that the format gives it."""
    order: Sequence[str] = _ORDERS[local_name(root)].split()
    earlier = order[: order.index(name) + 1]
    place = max((number for number, child in enumerate(root, 1) if local_name(child) in earlier), default=0)
    root.insert(place, element := add(root, name, **attributes))
    return element


def section(root: Element, name: str) -> Element:
    """That child of a part's root, which is added if it is missing."""
    found = root.find(f"{{*}}{name}")
    return add_section(root, name) if found is None else found


def recount(parent: Element) -> None:
    parent.set("count", str(len(parent)))
