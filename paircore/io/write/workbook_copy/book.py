"""A workbook's main part: its sheets, shared strings, styles and defined names."""

from collections.abc import Mapping

from lxml import etree

from paircore.io.cell_references import Area
from paircore.io.write.workbook_copy.cells import rich_text
from paircore.io.write.workbook_copy.elements import (
    Element,
    UncopyableError,
    add,
    iterparse,
    release,
    section,
)
from paircore.io.write.workbook_copy.package import Package

_FILTER_NAME = "_xlnm._FilterDatabase"


class Book:
    """What the sheets of a workbook share."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self._part = next(iter(package.related("", "officeDocument").values()), "xl/workbook.xml")
        self._root = package.edit(self._part)
        self._sheets = section(self._root, "sheets")

    @property
    def sheet_names(self) -> list[str]:
        return [sheet.get("name") for sheet in self._sheets]

    def sheet_part(self, name: str) -> str | None:
        """`None` for a chart that has a sheet to itself."""
        sheet = self._sheets[self.sheet_names.index(name)]
        return self.package.related(self._part, "worksheet").get(sheet.get(_link_attribute(sheet)))

    def new_root(self, name: str) -> Element:
        namespace = etree.QName(self._root).namespace
        return etree.Element(etree.QName(namespace, name), nsmap={None: namespace})

    def add_hidden_sheet(self, name: str, root: Element) -> None:
        """It comes last, since defined names refer to sheets by their places."""
        link_id, _ = self.package.add(self._part, "worksheet", "worksheets/choices", root)
        number = max(int(sheet.get("sheetId", 0)) for sheet in self._sheets) + 1
        link = etree.QName(_link_attribute(self._sheets[0]))
        values = {"name": name, "sheetId": str(number), "state": "hidden", link.text: link_id}
        # Some readers know the link only by its usual prefix.
        etree.SubElement(self._sheets, self._sheets[0].tag, values, {"r": link.namespace})

    def styles(self) -> Element:
        part = next(iter(self.package.related(self._part, "styles").values()), None)
        if part is None:
            _, part = self.package.add(self._part, "styles", "styles", self.new_root("styleSheet"))
        return self.package.edit(part)

    def texts(self, values: Mapping[int, str | int]) -> dict[int, str]:
        """The same values, with each shared string looked up."""
        wanted = {value for value in values.values() if isinstance(value, int)}
        shared: dict[int, str] = {}
        if wanted:
            parts = self.package.related(self._part, "sharedStrings").values()
            with self.package.open(next(iter(parts), "xl/sharedStrings.xml")) as file:
                for number, (_, string) in zip(range(max(wanted) + 1), iterparse(file, "si"), strict=False):
                    if number in wanted:
                        shared[number] = rich_text(string)
                    release(string)
        return {key: each if isinstance(each, str) else shared.get(each, "") for key, each in values.items()}

    def name_filter(self, sheet: str, area: Area) -> None:
        """Excel keeps a filter's range under a hidden name too."""
        names, place = section(self._root, "definedNames"), str(self.sheet_names.index(sheet))
        found = [
            each for each in names if (each.get("name"), each.get("localSheetId")) == (_FILTER_NAME, place)
        ]
        for name in found or [add(names, "definedName", name=_FILTER_NAME, localSheetId=place, hidden=1)]:
            name.text = "'{}'!{}".format(sheet.replace("'", "''"), area.reference("$"))

    def recalculate_on_opening(self) -> None:
        """Formulas may count the old results, and Excel refuses a calculation chain that lists a lost one."""
        self.package.remove(self._part, "calcChain")
        section(self._root, "calcPr").set("fullCalcOnLoad", "1")

    def remove_macros(self) -> bool:
        """Excel refuses an .xlsx that has any. Return whether there were some."""
        if any(self.package.related(self._part, kind) for kind in ("xlMacrosheet", "xlIntlMacrosheet")):
            raise UncopyableError("it has a sheet of Excel 4 macros")
        self.package.set_type(self._part, "sheet.main")
        return self.package.remove(self._part, "vbaProject")


def _link_attribute(sheet: Element) -> str:
    return next((name for name in sheet.attrib if name.endswith("}id")), "id")
