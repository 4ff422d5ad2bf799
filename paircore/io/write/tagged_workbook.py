"""`predict --keep-columns` into a workbook: a copy of the input where possible, or else a new one."""

import hashlib
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from pathlib import Path
from typing import IO, Any

from paircore.errors import DataError
from paircore.io.annotation.answers import answer_cell
from paircore.io.annotation.corrections import CONFIRMED
from paircore.io.columns.results import DEFAULT_PREFIX, find_facets
from paircore.io.read.records import Reading
from paircore.io.read.tables import unreadable
from paircore.io.read.workbook.rows import SheetRow
from paircore.io.write.packed_cells import SHEET_DIGITS, unpacked
from paircore.io.write.predictions import OutputRun, Pieces, stored_rows
from paircore.io.write.tables import (
    ANSWER_STYLE,
    CHOICES_SHEET,
    MAX_XLSX_CELL_CHARACTERS,
    MAX_XLSX_COLUMNS,
    MAX_XLSX_ROWS,
    Cells,
    add_dropdown,
    write_xlsx,
)
from paircore.io.write.tagged_sheets import REVIEW_COLOUR, WIDTHS, TaggedTable
from paircore.progress import Progress

_ZIP_START = b"PK\3\4"


class TaggedWorkbook(TaggedTable):
    """A tagged table with a filter, colours for the rows to review, and a list of labels for corrections."""

    most_digits = SHEET_DIGITS

    @property
    def choices(self) -> list[str]:
        """Spelt as a correction is read, where a semicolon parts two labels."""
        return [CONFIRMED, *(answer_cell([label.id], several=True) for label in self.labels.choices)]

    def start(self, inputs: Sequence[Path], readings: Iterator[Reading], progress: Progress) -> OutputRun:
        source, (readings, again) = _SourceWorkbook(inputs, self, progress), tee(readings)
        return OutputRun(readings, source.kept_cells(again), source.write)

    def _write_cells(self, path: Path, columns: dict[str, type], rows: Iterable[Cells]) -> None:
        write_xlsx(path, columns, rows, partial(self._format_sheet, list(columns)))

    def _format_sheet(self, names: Sequence[str], workbook: Any, sheet: Any) -> None:
        sheet.autofilter(0, 0, 0, len(names) - 1)
        styles = {"score": {"num_format": "0.00"}, "correction": ANSWER_STYLE}
        colour = workbook.add_format({"bg_color": f"#{REVIEW_COLOUR}"})
        marked = {"type": "cell", "criteria": "==", "value": '"yes"', "format": colour}
        for suffix, name in (each for facet in find_facets(names) for each in facet.found.items()):
            column = names.index(name)
            if suffix in WIDTHS:
                style = workbook.add_format(styles[suffix]) if suffix in styles else None
                sheet.set_column(column, column, WIDTHS[suffix], style)
            elif suffix == "review":
                sheet.conditional_format(1, column, MAX_XLSX_ROWS, column, marked)
        is_default = self.columns.has_prefix(DEFAULT_PREFIX)
        listing = workbook.add_worksheet(CHOICES_SHEET if is_default else self.columns.name("choices"))
        listing.hide()
        for number, choice in enumerate(self.choices):
            listing.write_string(number, 0, choice)
        correction = names.index(self.columns.correction)
        add_dropdown(sheet, correction, MAX_XLSX_ROWS, range(1, len(self.choices) + 1), listing.name)


class _SourceWorkbook:
    """Notes where each row stands while the inputs are read, and then writes the results there.

    It is made before they are read. Where they are not one workbook that can be copied, it writes values.
    """

    def __init__(self, inputs: Sequence[Path], form: TaggedWorkbook, progress: Progress) -> None:
        self._inputs, self._form, self._progress = inputs, form, progress
        self._first: SheetRow | None = None
        self._lines = array("L")
        self._changed_corrections: set[int] = set()
        self._checksum: bytes | None = None
        if len(inputs) == 1:
            with self._opened() as file:
                # Not `is_zipfile`, which takes an .xls for the zip file inside it that holds its theme.
                if file.read(len(_ZIP_START)) == _ZIP_START:
                    self._checksum = _checksum(file)

    def kept_cells(self, readings: Iterator[Reading]) -> Iterator[dict[str, Any]]:
        kept = map(self._note, readings)
        return kept if self._checksum else _checked(kept, self._form, self._progress)

    def write(self, path: Path, pieces: Pieces) -> None:
        if self._first and not self._obstacle(self._first) and self._copy(self._first, path, pieces):
            return
        if self._checksum:
            deque(_checked(stored_rows(pieces), self._form, self._progress), maxlen=0)
        self._form.write(path, pieces)

    def _note(self, reading: Reading) -> dict[str, Any]:
        row, cells = reading.row, self._form.kept_cells(reading)
        if self._first is None and isinstance(row, SheetRow):
            self._first = row
            if obstacle := self._obstacle(row):
                self._note_values_only(obstacle)
        if row and self._checksum:
            self._lines.append(row.line)
            own = self._form.columns
            if cells.get(own.correction) != row.as_stored.get(own.among(row.as_stored).correction):
                self._changed_corrections.add(row.line)
        return cells

    def _obstacle(self, row: SheetRow) -> str | None:
        if len(self._inputs) > 1:
            return "There are several inputs. Label each workbook by itself to get it back whole."
        if not self._checksum:
            return f"{self._inputs[0]} is in Excel's older format. Save it as .xlsx to get it back whole."
        if not row.header_line:
            return f"{self._inputs[0]} has no header. Add a row of column names to get it back whole."
        return None

    def _note_values_only(self, obstacle: str) -> None:
        self._progress.note(f"The output has values only, with no links, formats or other sheets. {obstacle}")

    def _copy(self, first: SheetRow, path: Path, pieces: Pieces) -> bool:
        from paircore.io.write.workbook_copy.copying import SheetResults, copy_workbook
        from paircore.io.write.workbook_copy.elements import UncopyableError

        names = self._form.added_columns
        rows = self._results(names, pieces)
        results = SheetResults(
            first.sheet,
            first.header_line,
            self._lines[-1],
            self._form.columns,
            names,
            rows,
            self._form.choices,
        )
        with self._opened() as file:
            self._check_unchanged(file)
            try:
                had_macros = copy_workbook(file, path, results)
            except UncopyableError as error:
                self._note_values_only(
                    f"{self._inputs[0]} can't be copied: {error}. "
                    "Saving it again in a spreadsheet program may mend that."
                )
                return False
            finally:
                self._check_unchanged(file)
        if had_macros:
            self._progress.note(f"An .xlsx holds no macros, so those of {self._inputs[0]} are left out.")
        return True

    def _results(self, names: Sequence[str], pieces: Pieces) -> Iterator[tuple[int, dict[str, Any]]]:
        for line, row in zip(self._lines, self._form.completed(stored_rows(pieces)), strict=True):
            values = {name: unpacked(row.get(name)) for name in names}
            if line not in self._changed_corrections:
                del values[self._form.columns.correction]
            yield line, values

    def _opened(self) -> IO[bytes]:
        try:
            return self._inputs[0].open("rb")
        except OSError as error:
            raise unreadable(self._inputs[0], error) from None

    def _check_unchanged(self, file: IO[bytes]) -> None:
        if _checksum(file) != self._checksum:
            raise DataError(
                f"{self._inputs[0]} was saved during the run, so the results may not match its rows. "
                "Leave it as it is while it is labelled."
            )


def _checked(
    rows: Iterable[dict[str, Any]], form: TaggedWorkbook, progress: Progress
) -> Iterator[dict[str, Any]]:
    """The same rows. What a workbook has no room for is told when it is read, not when the job ends."""
    names, warned = set(form.added_columns), False
    for number, row in enumerate(rows, 1):
        names.update(row)
        if len(names) > MAX_XLSX_COLUMNS:
            raise DataError(f"A sheet holds {MAX_XLSX_COLUMNS:,} columns at most. Write .csv or .parquet.")
        long = [name for name, cell in row.items() if len(str(cell)) > MAX_XLSX_CELL_CHARACTERS]
        if long and not warned:
            warned = True
            progress.warn(
                f"A sheet's cell holds {MAX_XLSX_CELL_CHARACTERS:,} characters. Longer ones are cut, "
                f"first {long[0]!r} in row {number:,}. Write .csv or .parquet to keep them whole."
            )
        yield row


def _checksum(file: Any) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()
