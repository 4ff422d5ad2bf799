"""The user's own rows with results beside them, as `predict --keep-columns` writes them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

from paircore.errors import DataError
from paircore.io.annotation.corrections import CONFIRMED, CORRECTION, GUESS, NAMES, PREFIX, RUNNER_UP
from paircore.io.write.predictions import OutputFormat, Pieces
from paircore.io.write.tables import (
    MAX_XLSX_CELL_CHARACTERS,
    MAX_XLSX_COLUMNS,
    MAX_XLSX_ROWS,
    TABLE_WRITERS,
    Cell,
    Cells,
    write_xlsx,
)
from paircore.progress import Progress

_TIMES: dict[str, Any] = {"date": date, "datetime": datetime, "time": time}
_MOST_DIGITS = 15
"""A spreadsheet would round a longer number, which is most likely an id."""
_FIRST_YEAR_OF_SHEETS = 1900
PATH, SCORE, CANDIDATES, EVIDENCE, REVIEW, REASON = (
    PREFIX + name for name in ("path", "score", "candidates", "evidence", "review", "reason")
)
ADDED = (GUESS, NAMES, PATH, SCORE, RUNNER_UP, CANDIDATES, EVIDENCE, REVIEW, CORRECTION, REASON)
CHOICES_SHEET = "Choices"
WIDTHS = {SCORE: 18, CANDIDATES: 50, EVIDENCE: 50, CORRECTION: 24}
CORRECTION_COLOUR, REVIEW_COLOUR = "FFF8DC", "FFC7CE"


def json_text(value: Any) -> bytes:
    """Lone surrogates, which JSON input may hold, stay escapes."""
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace")


def packed(value: Any, suffix: str) -> Any:
    """The value for a table, in a form that JSON can carry. Where the table has no such type, it is text."""
    match value:
        case str():
            return value.replace("\0", "").encode(errors="replace").decode() or None
        case None | bool():
            return value
        case int():
            return value if abs(value) < (10**_MOST_DIGITS if suffix == ".xlsx" else 2**63) else str(value)
        case float() | Decimal():
            return float(value) if isfinite(value) else None
        case list() | tuple() if all(isinstance(item, str) for item in value):
            return packed("; ".join(value), suffix)
        case list() | tuple() | dict():
            return json_text(value).decode()
        case date() | time() if not getattr(value, "tzinfo", None) and (
            getattr(value, "year", _FIRST_YEAR_OF_SHEETS) >= _FIRST_YEAR_OF_SHEETS
        ):
            kind = next(name for name in ("datetime", "date", "time") if isinstance(value, _TIMES[name]))
            return [kind, value.isoformat()]
    return str(value)


def unpacked(value: Any) -> Cell:
    return _TIMES[value[0]].fromisoformat(value[1]) if isinstance(value, list) else value


def column_type(types: Collection[type]) -> type:
    """The one type that holds cells of all these."""
    kinds = set(types) - {type(None)}
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and time not in kinds else str


def as_text(cell: Cell) -> str | None:
    """A workbook keeps every number as a float, and shows 3.0 as 3."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**_MOST_DIGITS:
        return str(int(cell))
    return None if cell is None else str(cell)


@dataclass(frozen=True)
class SheetFormat(OutputFormat):
    choices: tuple[str, ...] = ()
    """What a workbook offers for a correction."""

    def piece_of_rows(self, rows: Iterable[Mapping[str, Any]]) -> bytes:
        if self.suffix == ".jsonl":
            return b"".join(json_text({name: _finite(row[name]) for name in row}) + b"\n" for row in rows)
        return json_text([{name: packed(cell, self.suffix) for name, cell in row.items()} for row in rows])

    def write(self, path: Path, pieces: Pieces, last_column: str | None = None) -> None:
        if self.suffix == ".jsonl":
            return super().write(path, pieces)
        columns = self._columns(stored_rows(pieces), reasons=bool(last_column))
        cells = (self._row_cells(row, columns) for row in stored_rows(pieces))
        header = {packed(name, self.suffix) or name: kind for name, kind in columns.items()}
        if self.suffix == ".xlsx":
            return write_xlsx(path, header, cells, partial(self._dress, list(columns)))
        return TABLE_WRITERS[self.suffix](path, header, cells)

    def added_columns(self, *, reasons: bool) -> list[str]:
        left_out = [PATH] * (not self.paths) + [REASON] * (not reasons)
        return [name for name in ADDED if name not in left_out]

    def checked(self, rows: Iterable[dict[str, Any]], progress: Progress) -> Iterator[dict[str, Any]]:
        """The same rows. What a workbook has no room for is told when it is read, not when the job ends."""
        names, warned = set(ADDED), False
        for number, row in enumerate(rows, 1):
            if self.suffix == ".xlsx":
                names.update(row)
                if len(names) > MAX_XLSX_COLUMNS:
                    raise DataError(
                        f"A sheet holds {MAX_XLSX_COLUMNS:,} columns at most. Write .csv or .parquet."
                    )
                long = [name for name, cell in row.items() if len(str(cell)) > MAX_XLSX_CELL_CHARACTERS]
                if long and not warned:
                    warned = True
                    progress.warn(
                        f"A sheet's cell holds {MAX_XLSX_CELL_CHARACTERS:,} characters. Longer ones are cut, "
                        f"first {long[0]!r} in row {number:,}. Write .csv or .parquet to keep them whole."
                    )
            yield row

    def _columns(self, rows: Iterable[dict[str, Any]], *, reasons: bool) -> dict[str, type]:
        """Any row may bring a new one, since files differ, and so do rows of JSON."""
        types: dict[str, set[type]] = defaultdict(set)
        for row in rows:
            for name, cell in row.items():
                types[name].add(type(unpacked(cell)))
        own = {name: column_type(kinds) for name, kinds in types.items() if name not in ADDED}
        return own | {name: float if name == SCORE else str for name in self.added_columns(reasons=reasons)}

    def _row_cells(self, row: dict[str, Any], columns: dict[str, type]) -> Cells:
        cells = [unpacked(row.get(name)) for name in columns]
        if self.suffix == ".xlsx":
            return cells
        if self.suffix != ".parquet":
            return [as_text(cell) for cell in cells]
        return [
            as_text(cell) if kind is str else float(cell) if kind is float and isinstance(cell, int) else cell
            for cell, kind in zip(cells, columns.values(), strict=True)
        ]

    def _dress(self, names: Sequence[str], workbook: Any, sheet: Any) -> None:
        review, correction, score = map(names.index, (REVIEW, CORRECTION, SCORE))
        sheet.autofilter(0, 0, 0, len(names) - 1)
        sheet.set_column(names.index(CANDIDATES), names.index(EVIDENCE), WIDTHS[EVIDENCE])
        sheet.set_column(score, score, WIDTHS[SCORE], workbook.add_format({"num_format": "0.00"}))
        # As text, or a typed 00 would become 0, and 1-2 a date.
        typed = workbook.add_format({"num_format": "@", "bg_color": f"#{CORRECTION_COLOUR}"})
        sheet.set_column(correction, correction, WIDTHS[CORRECTION], typed)
        colour = workbook.add_format({"bg_color": f"#{REVIEW_COLOUR}"})
        marked = {"criteria": "==", "value": '"yes"', "format": colour}
        sheet.conditional_format(1, review, MAX_XLSX_ROWS, review, {"type": "cell", **marked})
        choices, listing = (CONFIRMED, *self.choices), workbook.add_worksheet(CHOICES_SHEET)
        listing.hide()
        for number, choice in enumerate(choices):
            listing.write_string(number, 0, choice)
        # The list is an offer: several labels or a new one can be typed.
        offer = {"source": f"={CHOICES_SHEET}!$A$1:$A${len(choices)}", "show_error": False}
        sheet.data_validation(1, correction, MAX_XLSX_ROWS, correction, {"validate": "list", **offer})


def stored_rows(pieces: Pieces) -> Iterator[dict[str, Any]]:
    """The rows in the pieces of a table, with their cells still packed."""
    return (row for piece in pieces() for row in json.loads(piece))


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not isfinite(value) else value
