"""Writing the copy: the user's parts as they are, but for the few that the results change."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from lxml import etree

from paircore.io.columns.known_names import CORRECTION, REVIEW
from paircore.io.write.tables import scratch_folder
from paircore.io.write.workbook_copy.book import Book
from paircore.io.write.workbook_copy.column_formats import colour_reviews, format_columns
from paircore.io.write.workbook_copy.dropdown import offer_choices
from paircore.io.write.workbook_copy.elements import UncopyableError, section
from paircore.io.write.workbook_copy.filters import filter_columns
from paircore.io.write.workbook_copy.outline import read_outline
from paircore.io.write.workbook_copy.package import Package
from paircore.io.write.workbook_copy.sheet_rewriter import LineResults, SheetRewriter


@dataclass(frozen=True)
class SheetResults:
    """What goes into the copy, and where."""

    sheet: str
    header_line: int
    last_line: int
    names: Sequence[str]
    rows: LineResults
    choices: Sequence[str]


def copy_workbook(source: IO[bytes], path: Path, results: SheetResults) -> bool:
    """Return whether macros were left out."""
    try:
        with ZipFile(source) as archive, scratch_folder(path) as scratch:
            book = Book(Package(archive))
            had_macros = book.remove_macros()
            _add_results(book, results, scratch / "sheet.xml")
            book.package.write(path)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, etree.XMLSyntaxError, ValueError) as error:
        raise UncopyableError(f"a part of it is damaged ({error})") from error
    return had_macros


def _add_results(book: Book, results: SheetResults, draft: Path) -> None:
    sheet = read_outline(book, results.sheet, results.header_line)
    new = sheet.free_columns([name for name in results.names if name not in sheet.result_columns])
    columns = sheet.result_columns | new
    if new:
        format_columns(book, sheet.root, new)
        filter_columns(book, sheet, new, results.last_line)
    if sheet.result_columns:
        book.recalculate_on_opening()
    colour_reviews(book, sheet, columns[REVIEW])
    offer_choices(book, sheet, columns[CORRECTION], results.choices)
    extent = sheet.extent._replace(right=max(sheet.extent.right, *columns.values()))
    section(sheet.root, "dimension").set("ref", extent.reference())
    # On disk first, since a zip file must know beforehand whether a part needs ZIP64.
    with book.package.open(sheet.part) as source, draft.open("wb") as target:
        SheetRewriter(sheet, new).write(source, target, results.rows)
    book.package.replace(sheet.part, draft)
