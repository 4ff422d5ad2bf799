"""Output formats: how predictions become JSON Lines, a table, or the competition's submission."""

import csv
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

from paircore.errors import SettingsError
from paircore.io.read.records import Reading
from paircore.io.rows import clean_text
from paircore.io.write.tables import (
    FILE_FORMATS,
    Cells,
    check_sheet_rows,
    file_format,
    json_bytes,
    json_lines,
)
from paircore.labels import NONE_FITS
from paircore.predictions import Candidate, Prediction
from paircore.progress import Progress

Pieces: TypeAlias = Callable[[], Iterable[bytes]]
"""Gives an output's pieces in order, as often as it is called."""

_COLUMNS = {
    "id": str,
    "labels": str,
    "score": float,
    "runner_up": str,
    "runner_up_score": float,
    "stage": str,
}
_PATH, _REVIEW_COLUMNS, _TRUTH = "path", ["candidates", "review", "doubt"], "truth"
PREDICTION_COLUMNS = {*_COLUMNS, _PATH, *_REVIEW_COLUMNS, _TRUTH, *(each.name for each in fields(Prediction))}
"""All that plain predictions may have, in a table or as JSON."""
_PIECE_ROWS = 2048
_CANDIDATES_IN_A_CELL = 3


class OutputRow(NamedTuple):
    """A prediction, with whatever else is known of its row."""

    prediction: Prediction
    cells: Mapping[str, Any] = {}
    evidence: str = ""
    """`cells` and `evidence` are filled in only for a format that keeps the input's columns."""
    truth: Sequence[str] | None = None


class OutputRun(NamedTuple):
    """What one run of a job reads its input through, and writes its output with."""

    readings: Iterator[Reading]
    kept_cells: Iterator[dict[str, Any]]
    """Of each of those, or empty if the output keeps none."""
    write: Callable[[Path, Pieces], None]


@dataclass(frozen=True, kw_only=True)
class OutputFormat(ABC):
    """What an output's rows hold, as opposed to a `FileFormat`, which is how a table is encoded.

    `piece` turns a chunk of rows into bytes that a job can store, and `write` turns all pieces into the file.
    """

    suffix: str
    paths: bool = False
    review: bool = False
    """`paths` adds a table's column for a hierarchy, and `review` those for a target precision."""
    last_column: str | None = None
    """The name of a table's column for the truth or the reason, which is otherwise left out."""
    is_submission: ClassVar[bool] = False
    keeps_columns: ClassVar[bool] = False

    @property
    def prefix(self) -> str | None:
        """Of the results' columns, unless it is the default."""
        return None

    @abstractmethod
    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        """An unfinished job stores these bytes, so a later version must be able to write them out."""

    @abstractmethod
    def write(self, path: Path, pieces: Pieces) -> None: ...

    def start(self, inputs: Sequence[Path], readings: Iterator[Reading], progress: Progress) -> OutputRun:
        """Before any of the `readings` is taken."""
        return OutputRun(readings, iter(()), self.write)

    def check_room(self, rows: int) -> None:
        if FILE_FORMATS[self.suffix].is_workbook:
            check_sheet_rows(rows)

    def _answer(self, prediction: Prediction) -> Sequence[str]:
        """A single-label model's "none fits" is spelt out, as any other label would be."""
        is_none = _ranks_none_first(prediction) and keeps_none_fits(prediction, has_precision=self.review)
        return [NONE_FITS] if is_none else prediction.labels


class PredictionLines(OutputFormat):
    """Each whole prediction as a line of JSON. A piece is lines of the file itself."""

    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        return json_lines(
            row.prediction.to_dict() | ({} if row.truth is None else {_TRUTH: list(row.truth)})
            for row in rows
        )

    def write(self, path: Path, pieces: Pieces) -> None:
        with path.open("wb") as file:
            file.writelines(pieces())


class PredictionTable(OutputFormat):
    """The answer and the runner-up of each prediction. A piece is a JSON array of each row's cells."""

    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        return json_bytes([self._cells(row.prediction, row.truth) for row in rows])

    def write(self, path: Path, pieces: Pieces) -> None:
        added = [_PATH] * self.paths + _REVIEW_COLUMNS * self.review + [self.last_column]
        columns = _COLUMNS | dict.fromkeys(filter(None, added), str)
        FILE_FORMATS[self.suffix].write(path, columns, (row[: len(columns)] for row in stored_rows(pieces)))

    def _cells(self, prediction: Prediction, truth: Sequence[str] | None) -> Cells:
        best, runner_up, *_ = [*prediction.candidates[:2], None, None]
        cells = [
            clean_text(prediction.id),
            clean_text("; ".join(self._answer(prediction))),
            best.score if best else None,
            clean_text(runner_up.label) if runner_up else None,
            runner_up.score if runner_up else None,
            prediction.stage,
        ]
        if self.paths:
            cells.append(paths_cell(prediction.paths or []))
        if self.review:
            cells += candidates_cell(prediction.candidates), yes_or_no(prediction.review), prediction.doubt
        last = prediction.reason if truth is None else "; ".join(truth)
        return [*cells, last and clean_text(last)]


class Submission(OutputFormat):
    """`id,label` for a scoring program, and so with no byte-order mark and no formula guard."""

    is_submission = True

    def piece(self, rows: Iterable[OutputRow]) -> bytes:
        return json_bytes(
            [[clean_text(each.id), clean_text(";".join(self._answer(each)))] for each, *_ in rows]
        )

    def write(self, path: Path, pieces: Pieces) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(chain([["id", "label"]], stored_rows(pieces)))


def prediction_format(path: Path, *, submission: bool = False) -> type[OutputFormat]:
    """The format of plain predictions that the name asks for. It fails if there is none."""
    if not submission:
        return PredictionLines if file_format(path).is_json else PredictionTable
    if path.suffix.lower() != ".csv":
        raise SettingsError(f"A submission is a CSV file, but the output is {path}. End its name in .csv.")
    return Submission


def write_predictions(path: Path, results: Sequence[tuple[Prediction, Sequence[str]]]) -> None:
    """An evaluation's predictions, of which there is at least one, each with its true labels."""
    rows = [OutputRow(prediction, truth=truth) for prediction, truth in results]
    first, starts = rows[0].prediction, range(0, len(rows), _PIECE_ROWS)
    form = prediction_format(path)(
        suffix=path.suffix.lower(),
        paths=first.paths is not None,
        review=first.review is not None,
        last_column=_TRUTH,
    )
    form.write(path, lambda: (form.piece(rows[start : start + _PIECE_ROWS]) for start in starts))


def keeps_none_fits(prediction: Prediction, *, has_precision: bool) -> bool:
    """Whether the answer is that no label fits. A row that is declined has no labels either."""
    if prediction.labels or prediction.stage == "skipped":
        return False
    is_declined = has_precision or (prediction.doubt == "no_fit" and not _ranks_none_first(prediction))
    return not (prediction.review and is_declined)


def _ranks_none_first(prediction: Prediction) -> bool:
    return any(each.label == NONE_FITS for each in prediction.candidates[:1])


def stored_rows(pieces: Pieces) -> Iterator[Any]:
    """The rows in pieces that are JSON arrays."""
    return (row for piece in pieces() for row in json.loads(piece))


def paths_cell(paths: Iterable[Iterable[str]]) -> str:
    return clean_text("; ".join(map(" > ".join, paths)))


def candidates_cell(candidates: Sequence[Candidate], describe: Callable[[str], str] = str) -> str:
    shown = candidates[:_CANDIDATES_IN_A_CELL]
    return clean_text("; ".join(f"{describe(each.label)} ({each.score:.2f})" for each in shown))


def yes_or_no(value: bool | None) -> str:
    return "yes" if value else "no"
