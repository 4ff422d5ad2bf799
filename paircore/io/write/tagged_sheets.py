"""Output formats with the results beside the user's own columns, for `predict --keep-columns`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from itertools import tee
from math import isfinite
from pathlib import Path
from typing import Any, ClassVar

from paircore.io.annotation.answers import answer_cell
from paircore.io.annotation.corrections import carried_note, with_implied_correction
from paircore.io.columns.known_names import (
    ADDED,
    CANDIDATES,
    CORRECTION,
    EVIDENCE,
    GUESS,
    NAMES,
    PATH,
    REASON,
    REVIEW,
    RUNNER_UP,
    SCORE,
)
from paircore.io.read.records import Reading
from paircore.io.write.predictions import (
    OutputFormat,
    OutputRow,
    OutputRun,
    Pieces,
    PredictionLines,
    candidates_cell,
    paths_cell,
    stored_rows,
    yes_or_no,
)
from paircore.io.write.tables import FILE_FORMATS, Cell, Cells, json_bytes
from paircore.labels import LabelSet
from paircore.progress import Progress

SHEET_DIGITS = 15
"""A spreadsheet would round a longer number, which is most likely an id."""
WIDTHS = {SCORE: 18, CANDIDATES: 50, EVIDENCE: 50, CORRECTION: 24}
REVIEW_COLOUR = "FFC7CE"
_TIMES: dict[str, Any] = {"date": date, "datetime": datetime, "time": time}
_FIRST_YEAR_OF_SHEETS = 1900
_REVIEW_REASONS = {"no_fit": "No label seems to fit.", "no_text": "There is no text."}


@dataclass(frozen=True, kw_only=True)
class TaggedTable(OutputFormat):
    """The input's columns and then the results. A piece is a JSON array of rows of packed cells, by name."""

    labels: LabelSet
    keeps_columns = True
    most_digits: ClassVar[int | None] = None

    def start(self, inputs: Sequence[Path], readings: Iterator[Reading], progress: Progress) -> OutputRun:
        readings, again = tee(readings)
        return OutputRun(readings, (with_implied_correction(each.kept_cells) for each in again), self.write)

    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        tagged = (tagged_row(row, self.labels, flat=True) for row in rows)
        return json_bytes([{name: packed(row[name], self.most_digits) for name in row} for row in tagged])

    def write(self, path: Path, pieces: Pieces) -> None:
        """Any row may bring a new column, since files differ, and so do rows of JSON."""
        types: dict[str, set[type]] = defaultdict(set)
        for row in stored_rows(pieces):
            for name, cell in row.items():
                types[name].add(type(unpacked(cell)))
        columns = {name: _column_type(kinds) for name, kinds in types.items() if name not in ADDED}
        columns |= {name: float if name == SCORE else str for name in self.added_columns}
        rows = ([unpacked(row.get(name)) for name in columns] for row in stored_rows(pieces))
        self._write_cells(path, {packed(name) or name: kind for name, kind in columns.items()}, rows)

    @property
    def added_columns(self) -> list[str]:
        left_out = [PATH] * (not self.paths) + [REASON] * (not self.last_column)
        return [name for name in ADDED if name not in left_out]

    def _write_cells(self, path: Path, columns: dict[str, type], rows: Iterable[Cells]) -> None:
        form = FILE_FORMATS[self.suffix]
        types = [kind if form.has_column_types else str for kind in columns.values()]
        form.write(path, columns, (list(map(_as_type, row, types)) for row in rows))


class TaggedLines(PredictionLines, TaggedTable):
    """The input's keys and then the results, as lines of JSON, which keep their lists."""

    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        tagged = (tagged_row(row, self.labels, flat=False) for row in rows)
        return b"".join(json_bytes({name: _finite(row[name]) for name in row}) + b"\n" for row in tagged)


def tagged_row(output_row: OutputRow, labels: LabelSet, *, flat: bool) -> dict[str, Any]:
    """A row of an earlier result gets new results, and keeps its correction. A `flat` one has no lists."""

    def describe(label: str) -> str:
        name = labels.name_of(label)
        return label if name.replace(" ", "_") in ("", label.replace(" ", "_")) else f"{label} {name}"

    prediction, row, evidence, _ = output_row
    answer, candidates = prediction.labels, prediction.candidates
    names = [labels.name_of(label) or label for label in answer]
    notes = carried_note(row.get(CORRECTION)), _REVIEW_REASONS.get(prediction.doubt or ""), evidence
    added: dict[str, Any] = {
        GUESS: answer,
        NAMES: names,
        PATH: prediction.paths,
        SCORE: candidates[0].score if candidates else None,
        RUNNER_UP: next((each.label for each in candidates if each.label not in answer), None),
        CANDIDATES: prediction.to_dict()["candidates"],
        EVIDENCE: " ".join(filter(None, notes)),
        REVIEW: prediction.review,
        CORRECTION: row.get(CORRECTION) if row.get(CORRECTION) != "" else None,
        REASON: prediction.reason,
    }
    if flat:
        added |= {
            # A blank is no answer, where "none fits" is one.
            GUESS: answer_cell(answer, several=True) if answer or not prediction.review else None,
            PATH: paths_cell(prediction.paths or []),
            CANDIDATES: candidates_cell(candidates, describe),
            REVIEW: yes_or_no(prediction.review),
        }
    unused = [name for name in (PATH, REASON) if added[name] is None]
    own = {name: cell for name, cell in row.items() if name not in ADDED}
    return own | {name: cell for name, cell in added.items() if name not in unused}


def packed(value: Any, digits: int | None = None) -> Any:
    """The value for a table, in a form that JSON can carry. Where the table has no such type, it is text."""
    match value:
        case str():
            return value.replace("\0", "").encode(errors="replace").decode() or None
        case None | bool():
            return value
        case int():
            return value if abs(value) < (10**digits if digits else 2**63) else str(value)
        case float() | Decimal():
            return float(value) if isfinite(value) else None
        case list() | tuple() if all(isinstance(item, str) for item in value):
            return packed("; ".join(value))
        case list() | tuple() | dict():
            return json_bytes(value).decode()
        case date() | time() if not getattr(value, "tzinfo", None) and (
            getattr(value, "year", _FIRST_YEAR_OF_SHEETS) >= _FIRST_YEAR_OF_SHEETS
        ):
            kind = next(name for name in ("datetime", "date", "time") if isinstance(value, _TIMES[name]))
            return [kind, value.isoformat()]
    return str(value)


def unpacked(value: Any) -> Cell:
    return _TIMES[value[0]].fromisoformat(value[1]) if isinstance(value, list) else value


def _column_type(types: Collection[type]) -> type:
    """The one type that holds cells of all these."""
    kinds = set(types) - {type(None)}
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and time not in kinds else str


def _as_type(cell: Cell, kind: type) -> Cell:
    if kind is not str:
        return float(cell) if kind is float and isinstance(cell, int) else cell
    # A workbook keeps every number as a float, and shows 3.0 as 3.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**SHEET_DIGITS:
        return str(int(cell))
    return None if cell is None else str(cell)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not isfinite(value) else value
