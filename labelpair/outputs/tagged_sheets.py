"""Finding what a user has put into a sheet that `predict --keep-columns` wrote, and no input holds."""

import re
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from paircore.errors import DataError
from paircore.io.annotation.corrections import CONFIRMED, correction_in
from paircore.io.annotation.overtyping import possibly_typed_final
from paircore.io.columns.options import DETECT, Columns, expected_names
from paircore.io.columns.results import DEFAULT_COLUMNS, find_facets
from paircore.io.read.tables import read_rows
from paircore.io.read.workbook.rows import SheetRow
from paircore.io.rows import Row, any_text, name_key
from paircore.labels import NONE_FITS

_ROWS_FOR_KEY = 1000
_CHARACTERS_COMPARED = 30_000
"""A workbook cuts longer cells."""
_COMMENT_TEXT = re.compile(rb"<(?:\w+:)?(?:t|text)(?: [^<>]*)?>([^<]+)<")
_REVIEW_MARKS = {"", "yes", "no", "true", "false"}
"""Anything else in that column is a reviewer's note."""
_ADVICE = "To carry your work over, give this file as the input."


def rows_of(path: Path, columns: Columns = DETECT) -> Iterator[Row]:
    known = [*expected_names(columns), DEFAULT_COLUMNS.labels, DEFAULT_COLUMNS.correction]
    return read_rows(path, encoding=columns.encoding, known=known, sheet=columns.sheet)


def work_in_tagged_sheet(
    path: Path, inputs: Sequence[Path], columns: Columns, *, edited: bool
) -> tuple[str, str] | None:
    """If it is not `edited`, all but its corrections are mere copies, and an input may have changed those."""
    first = list(islice(rows_of(path), _ROWS_FOR_KEY))
    key = _key_column(first)

    def entries(row: Row) -> Iterator[tuple[str, bool, int]]:
        for name, text, is_correction in _work_in_row(row, edited=edited):
            column = name_key(name) if is_correction else name
            yield name, is_correction, hash((_text(row.cells.get(key)), column, text if edited else ""))

    # Arrays of hashes, since a sheet may have millions of cells.
    names: dict[str, int] = {}
    hashes, lines, places, are_corrections = array("q"), array("q"), array("q"), array("b")
    for row in rows_of(path):
        for name, is_correction, entry in entries(row):
            hashes.append(entry)
            lines.append(row.line)
            places.append(names.setdefault(name, len(names)))
            are_corrections.append(is_correction)
    held = array("q", (each[-1] for row in _rows(inputs if hashes else (), columns) for each in entries(row)))
    lost = np.flatnonzero(~np.isin(hashes, held))
    corrections = lost[np.asarray(are_corrections, dtype=bool)[lost]]
    if len(corrections):
        count = f"{len(corrections):,} correction{'s' * (len(corrections) > 1)}"
        place = f"first in row {lines[corrections[0]]} under {list(names)[places[corrections[0]]]!r}"
        return f"it holds {count} that the input lacks, {place}", _ADVICE
    if len(lost):
        place = f"first in row {lines[lost[0]]} under {list(names)[places[lost[0]]]!r}"
        return f"it holds {len(lost):,} tags or other cells that the input lacks, {place}", _ADVICE
    if edited and isinstance(first[0], SheetRow):
        held_parts = {part for each in inputs for part in _other_parts(each, first[0].sheet)}
        if others := [what for what, _ in set(_other_parts(path, first[0].sheet)) - held_parts]:
            return f"it holds {min(others)}, which the input lacks", _ADVICE
    return None


def _work_in_row(row: Row, *, edited: bool) -> Iterator[tuple[str, str, bool]]:
    """Each cell that may be the user's: its column, its text, and whether it is a correction."""
    cells = row.cells
    for facet in find_facets(cells):
        if text := _text(correction := correction_in(cells, facet)) or NONE_FITS * (correction == []):
            yield facet.correction, text, True
        if edited and (text := _text(cells.get(facet.review))).lower() not in _REVIEW_MARKS:
            yield facet.review, text, False
        if edited and (final := possibly_typed_final(cells, facet)) not in (None, correction):
            yield facet.final, _text(final), False
    yield from ((name, text, False) for name in _own_columns(row) if edited and (text := _text(cells[name])))


def _own_columns(row: Row) -> list[str]:
    results = {name for facet in find_facets(row.cells) for name in facet.found.values()}
    return [name for name in row.cells if name not in results]


def _key_column(rows: Sequence[Row]) -> str:
    """The column that best tells the rows apart, whatever their order: most often the abstract."""
    texts: dict[str, set[str]] = {}
    for row in rows:
        for name in _own_columns(row):
            texts.setdefault(name, set()).add(_text(row.cells[name]))
    return max(sorted(texts), key=lambda name: sum(map(len, texts[name])) * len(texts[name]), default="")


def _rows(inputs: Iterable[Path], columns: Columns) -> Iterator[Row]:
    for path in inputs:
        with suppress(DataError):  # That is for the command to report, when it reads the input.
            yield from rows_of(path, columns)


def _text(cell: Any) -> str:
    return any_text(cell)[:_CHARACTERS_COMPARED]


def _other_parts(path: Path, own_sheet: str) -> Iterator[tuple[str, int]]:
    """A workbook's comments and further sheets, each with a hash of what it says."""
    from python_calamine import CalamineError, CalamineWorkbook

    if not zipfile.is_zipfile(path):
        return
    with (
        suppress(CalamineError, zipfile.BadZipFile),
        zipfile.ZipFile(path) as archive,
        path.open("rb") as file,
    ):
        for name in archive.namelist():
            if "comment" in name.lower() and name.endswith(".xml"):
                yield from (("a comment", hash(text)) for text in _COMMENT_TEXT.findall(archive.read(name)))
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [name for name in workbook.sheet_names if name != own_sheet]
            for name in sheets:
                cells = (cell for row in workbook.get_sheet_by_name(name).iter_rows() for cell in row)
                texts = tuple(filter(None, map(_text, cells)))
                if texts and texts[0] != CONFIRMED:  # That starts labelpair's own list of choices.
                    yield f"the sheet {name!r} as it is now", hash(texts)
