"""Workbooks as other programs store them, and the checks that Excel makes when it opens one."""

import io
import posixpath
import zipfile
from itertools import pairwise

import openpyxl
from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
SHEET = "xl/worksheets/sheet1.xml"

_ORDERS = {
    "worksheet": """sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetProtection autoFilter
        sortState mergeCells conditionalFormatting dataValidations hyperlinks printOptions pageMargins
        pageSetup headerFooter drawing legacyDrawing AlternateContent tableParts extLst""",
    "workbook": "fileVersion workbookPr workbookProtection bookViews sheets definedNames calcPr extLst",
    "styleSheet": """numFmts fonts fills borders cellStyleXfs cellXfs cellStyles dxfs tableStyles colors
        extLst""",
}


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        assert len(set(archive.namelist())) == len(archive.namelist())
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes):
    """Each change is a part's new bytes, a function of its text, or `None` to remove it."""
    parts = parts_of(path)
    for name, change in changes.items():
        new = change(parts[name].decode()).encode() if callable(change) else change
        assert new != parts.get(name)
        parts[name] = new
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            if content is not None:
                archive.writestr(name, content)
    return path


def opened(path, **options):
    """The workbook in openpyxl, if it has nothing that Excel would offer to repair."""
    parts = parts_of(path)
    roots = {name: etree.fromstring(parts[name]) for name in parts if name.endswith((".xml", ".rels"))}
    assert {each.get("PartName", "/_rels/.rels")[1:] for each in roots["[Content_Types].xml"]} <= set(parts)
    for name, root in roots.items():
        if order := _ORDERS.get(etree.QName(root).localname):
            names = [etree.QName(child).localname for child in root]
            assert names == sorted(names, key=order.split().index)
            assert all(int(child.get("count", len(child))) == len(child) for child in root)
        if name.endswith(".rels"):
            _check_links(name, root, parts)
        if etree.QName(root).localname == "worksheet":
            _check_sheet(root, roots["xl/styles.xml"])
    return openpyxl.load_workbook(io.BytesIO(path.read_bytes()), **options)


def column(sheet, name, header_line=1):
    """The cells below a name, which is in the header once."""
    (head,) = (cell for cell in sheet[header_line] if cell.value == name)
    return [sheet.cell(line, head.column) for line in range(header_line + 1, sheet.max_row + 1)]


def values(sheet, name, header_line=1):
    return [cell.value for cell in column(sheet, name, header_line)]


def _check_links(name, links, parts):
    assert len({link.get("Id") for link in links}) == len(links)
    folder = posixpath.dirname(posixpath.dirname(name))
    for link in links:
        if link.get("TargetMode") != "External":
            assert posixpath.normpath(posixpath.join("/", folder, link.get("Target")))[1:] in parts


def _check_sheet(root, styles):
    edges = [(int(each.get("min")), int(each.get("max"))) for each in root.iterfind("{*}cols/{*}col")]
    assert all(before[1] < after[0] for before, after in pairwise(edges))
    for rule in root.iterfind("{*}conditionalFormatting/{*}cfRule[@dxfId]"):
        assert int(rule.get("dxfId")) < len(styles.find("{*}dxfs"))
    _, _, right, bottom = range_boundaries(root.find("{*}dimension").get("ref"))
    for row in root.find("{*}sheetData"):
        places = [coordinate_to_tuple(cell.get("r")) for cell in row if cell.get("r")]
        assert places == sorted(set(places))
        last = int(row.get("spans", f"1:{right}").split(":")[-1])
        assert all(line <= bottom and number <= min(last, right) for line, number in places)
        assert all(int(cell.get("s", 0)) < len(styles.find("{*}cellXfs")) for cell in row)
