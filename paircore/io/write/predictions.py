"""Predictions as JSON Lines, as a table, or as the competition's submission."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from paircore.errors import SettingsError
from paircore.io.rows import clean_text
from paircore.io.write.tables import TABLE_WRITERS, Cells, check_sheet_rows
from paircore.predictions import Candidate, Prediction

Result: TypeAlias = tuple[Prediction, Sequence[str] | None]
"""A prediction and, where they are known, the true labels."""
Pieces: TypeAlias = Callable[[], Iterable[bytes]]

_COLUMNS = {
    "id": str,
    "labels": str,
    "score": float,
    "runner_up": str,
    "runner_up_score": float,
    "stage": str,
}
_PIECE_ROWS = 2048
_CANDIDATES_IN_A_CELL = 3
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass(frozen=True)
class OutputFormat:
    """Writing in two steps: runs of rows become pieces, which can be stored or sent, and pieces a file."""

    suffix: str
    submission: bool = False
    paths: bool = False
    review: bool = False
    """These two add a table's columns for a hierarchy and for a precision."""

    def piece(self, results: Iterable[Result]) -> bytes:
        """Lines of the file itself for JSON Lines, and otherwise a JSON array of each row's cells."""
        if self.suffix == ".jsonl":
            lines = clean_text("\n".join(map(_json_line, results)))
            return f"{lines}\n".encode() if lines else b""
        return _to_json(list(map(_submitted_cells if self.submission else self._cells, results))).encode()

    def write(self, path: Path, pieces: Pieces, last_column: str | None = None) -> None:
        """`last_column` names a table's column for the truth or the reason, which is otherwise left out."""
        if self.suffix == ".jsonl":
            with path.open("wb") as file:
                file.writelines(pieces())
            return
        rows = (row for piece in pieces() for row in json.loads(piece))
        if self.submission:
            _write_submission(path, rows)
        else:
            added = ["path"] * self.paths + ["candidates", "review", "doubt"] * self.review + [last_column]
            columns = _COLUMNS | dict.fromkeys(filter(None, added), str)
            TABLE_WRITERS[self.suffix](path, columns, (row[: len(columns)] for row in rows))

    def check_room(self, rows: int) -> None:
        if self.suffix == ".xlsx":
            check_sheet_rows(rows)

    def _cells(self, result: Result) -> Cells:
        prediction, truth = result
        best, runner_up, *_ = [*prediction.candidates[:2], None, None]
        cells = [
            clean_text(prediction.id),
            clean_text("; ".join(prediction.labels)),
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


def paths_cell(paths: Iterable[Iterable[str]]) -> str:
    return clean_text("; ".join(map(" > ".join, paths)))


def candidates_cell(candidates: Sequence[Candidate], describe: Callable[[str], str] = str) -> str:
    shown = candidates[:_CANDIDATES_IN_A_CELL]
    return clean_text("; ".join(f"{describe(each.label)} ({each.score:.2f})" for each in shown))


def yes_or_no(value: bool | None) -> str:
    return "yes" if value else "no"


def check_format(path: Path, *, submission: bool = False) -> None:
    """Fail now if the name gives no format that predictions can be written in."""
    suffix = path.suffix.lower()
    if submission and suffix != ".csv":
        raise SettingsError(f"A submission is a CSV file, but the output is {path}. End its name in .csv.")
    if suffix != ".jsonl" and suffix not in TABLE_WRITERS:
        raise SettingsError(
            f"The name {path} does not tell the format. End it in {', '.join(TABLE_WRITERS)} or .jsonl."
        )


def write_predictions(
    path: Path,
    predictions: Iterable[Prediction],
    *,
    submission: bool = False,
    truths: Iterable[Sequence[str]] | None = None,
) -> int:
    """Stream the predictions to a file. Return how many there were."""
    check_format(path, submission=submission)
    written = 0
    predictions = iter(predictions)
    first = list(islice(predictions, 1))
    paths, review = (
        any(each.paths is not None for each in first),
        any(each.review is not None for each in first),
    )
    form, predictions = (
        OutputFormat(path.suffix.lower(), submission, paths, review),
        chain(first, predictions),
    )
    results: Iterator[Result] = (
        ((each, None) for each in predictions) if truths is None else zip(predictions, truths, strict=True)
    )

    def pieces() -> Iterator[bytes]:
        nonlocal written
        while run := list(islice(results, _PIECE_ROWS)):
            written += len(run)
            yield form.piece(run)

    form.write(path, pieces, None if truths is None else "truth")
    return written


def _json_line(result: Result) -> str:
    prediction, truth = result
    row = prediction.to_dict()
    return _to_json(row if truth is None else row | {"truth": list(truth)})


def _submitted_cells(result: Result) -> Cells:
    return [clean_text(result[0].id), clean_text(";".join(result[0].labels))]


def _write_submission(path: Path, rows: Iterable[Cells]) -> None:
    """A scoring program reads this file, so its ids and labels get no formula guard."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "label"])
        writer.writerows(rows)
