"""The workbook that a job reads, and that its output is a copy of."""

import hashlib
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from paircore.errors import DataError
from paircore.io.read.workbook.rows import SheetRow
from paircore.io.rows import Row
from paircore.io.write.predictions import Pieces
from paircore.io.write.tagged_sheets import CORRECTION, SheetFormat, stored_rows, unpacked
from paircore.progress import Progress

_ZIP_START = b"PK\3\4"


class SourceWorkbook:
    """Notes where each row stands while the inputs are read, and then writes the results there.

    It is made before they are read. Where they are not one workbook that can be copied, it writes values.
    """

    def __init__(self, inputs: Sequence[Path], form: SheetFormat, progress: Progress) -> None:
        self._inputs, self._form, self._progress = inputs, form, progress
        self._first: SheetRow | None = None
        self._lines = array("L")
        self._changed_corrections: set[int] = set()
        self._checksum: bytes | None = None
        if form.suffix == ".xlsx" and len(inputs) == 1:
            with self._opened() as file:
                # Not `is_zipfile`, which takes an .xls for the zip file inside it that holds its theme.
                if file.read(len(_ZIP_START)) == _ZIP_START:
                    self._checksum = _checksum(file)

    def watch(self, rows: Iterator[tuple[Row | None, dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        """Take each row with the cells to keep of it, and pass those on."""
        kept = self._noting(rows)
        return kept if self._checksum else self._form.checked(kept, self._progress)

    def write(self, path: Path, pieces: Pieces, last_column: str | None = None) -> None:
        if (
            self._first
            and not self._obstacle(self._first)
            and self._copy(self._first, path, pieces, last_column)
        ):
            return
        if self._checksum:
            deque(self._form.checked(stored_rows(pieces), self._progress), maxlen=0)
        self._form.write(path, pieces, last_column)

    def _noting(self, rows: Iterator[tuple[Row | None, dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        for row, cells in rows:
            if self._first is None and isinstance(row, SheetRow) and self._form.suffix == ".xlsx":
                self._first = row
                if obstacle := self._obstacle(row):
                    self._tell_of_values(obstacle)
            if row and self._checksum:
                self._lines.append(row.line)
                if cells.get(CORRECTION) != (row.stored or row.cells).get(CORRECTION):
                    self._changed_corrections.add(row.line)
            yield cells

    def _obstacle(self, row: SheetRow) -> str | None:
        if len(self._inputs) > 1:
            return "There are several inputs. Label each workbook by itself to get it back whole."
        if not self._checksum:
            return f"{self._inputs[0]} is in Excel's older format. Save it as .xlsx to get it back whole."
        if not row.header_line:
            return f"{self._inputs[0]} has no header. Add a row of column names to get it back whole."
        return None

    def _tell_of_values(self, obstacle: str) -> None:
        self._progress.note(f"The output has values only, with no links, formats or other sheets. {obstacle}")

    def _copy(self, first: SheetRow, path: Path, pieces: Pieces, last_column: str | None) -> bool:
        from paircore.io.write.workbook_copy.copying import SheetResults, copy_workbook
        from paircore.io.write.workbook_copy.elements import UncopyableError

        names = self._form.added_columns(reasons=bool(last_column))
        rows = self._results(names, pieces)
        results = SheetResults(
            first.sheet, first.header_line, self._lines[-1], names, rows, self._form.choices
        )
        with self._opened() as file:
            self._check_unchanged(file)
            try:
                had_macros = copy_workbook(file, path, results)
            except UncopyableError as error:
                self._tell_of_values(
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
        for line, row in zip(self._lines, stored_rows(pieces), strict=True):
            values = {name: unpacked(row.get(name)) for name in names}
            if line not in self._changed_corrections:
                del values[CORRECTION]
            yield line, values

    def _opened(self) -> IO[bytes]:
        try:
            return self._inputs[0].open("rb")
        except OSError as error:
            raise DataError(
                f"Can't read {self._inputs[0]}: {error.strerror}. Check the path and its permissions."
            ) from None

    def _check_unchanged(self, file: IO[bytes]) -> None:
        if _checksum(file) != self._checksum:
            raise DataError(
                f"{self._inputs[0]} was saved during the run, so the results may not match its rows. "
                "Leave it as it is while it is labelled."
            )


def _checksum(file: Any) -> bytes:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()
