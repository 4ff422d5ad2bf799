"""Reading a sheet with a stray cell far out, whose empty rows and columns would each take memory."""

import io
import re
import shutil
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from paircore.io.read.workbook.size import FILLED_CELL, UsedCells, column_letters, column_number

_MERGED = re.compile(rb"(mergeCell ref=[\"'])([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})")


def compacted(path: Path, sparse: Mapping[str, UsedCells]) -> tuple[io.BytesIO, dict[str, UsedCells]]:
    """The workbook with those parts' empty rows and columns taken out, and what is left, by sheet."""
    copy = io.BytesIO()
    with (
        zipfile.ZipFile(path) as archive,
        zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for part in dict.fromkeys(archive.namelist()):
            if part in sparse:
                packed.writestr(part, _renumbered(archive.read(part), sparse[part]))
            elif part.lower().endswith((".xml", ".rels")):
                with archive.open(part) as source, packed.open(part, "w") as target:
                    shutil.copyfileobj(source, target)
        by_file = {part.rpartition("/")[2].lower(): used for part, used in sparse.items()}
        by_sheet = {sheet: by_file[file] for sheet, file in _sheet_files(archive).items() if file in by_file}
    copy.seek(0)
    return copy, by_sheet


def _renumbered(sheet: bytes, used: UsedCells) -> bytes:
    def cell(match: re.Match[bytes]) -> bytes:
        column = bisect_right(used.columns, column_number(match[1]))
        place = b"%s%d" % (column_letters(column), bisect_right(used.rows, int(match[2])))
        return sheet[match.start() : match.start(1)] + place + sheet[match.end(2) : match.end()]

    def merged(match: re.Match[bytes]) -> bytes:
        left = bisect_left(used.columns, column_number(match[2])) + 1
        top = bisect_left(used.rows, int(match[3])) + 1
        right = max(left, bisect_right(used.columns, column_number(match[4])))
        bottom = max(top, bisect_right(used.rows, int(match[5])))
        return b"%s%s%d:%s%d" % (match[1], column_letters(left), top, column_letters(right), bottom)

    return _MERGED.sub(merged, FILLED_CELL.sub(cell, sheet))


def _sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    def elements(file: str) -> list[dict[str, str]]:
        part = next((name for name in archive.namelist() if name.lower().endswith(f"/{file}")), None)
        tree = ElementTree.fromstring(archive.read(part)).iter() if part else ()
        return [{key.rpartition("}")[2]: value for key, value in each.items()} for each in tree]

    files = {each.get("Id"): each.get("Target", "") for each in elements("workbook.xml.rels")}
    return {
        each["name"]: files.get(each["id"], "").rpartition("/")[2].lower()
        for each in elements("workbook.xml")
        if "name" in each and "id" in each
    }
