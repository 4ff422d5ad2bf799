"""Predictions as JSON Lines, as a table, or as the competition's submission."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from paircore.atomic import atomic_file, check_writable_file
from paircore.errors import SettingsError
from paircore.files.rows import clean_text
from paircore.files.table_writers import Cells, write_csv, write_parquet, write_tsv, write_xlsx
from paircore.predictions import Prediction

Result: TypeAlias = tuple[Prediction, Sequence[str] | None]
"""A prediction and, where they are known, the true labels."""

_TABLE_WRITERS = {".csv": write_csv, ".tsv": write_tsv, ".xlsx": write_xlsx, ".parquet": write_parquet}
_COLUMNS = {
    "id": str,
    "labels": str,
    "score": float,
    "runner_up": str,
    "runner_up_score": float,
    "stage": str,
}


def check_output(path: Path, *, submission: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Fail now if predictions could not be written to `path` later."""
    suffix = path.suffix.lower()
    if submission and suffix != ".csv":
        raise SettingsError(f"A submission is a CSV file, but the output is {path}. End its name in .csv.")
    if suffix != ".jsonl" and suffix not in _TABLE_WRITERS:
        raise SettingsError(
            f"The name {path} does not tell the format. End it in {', '.join(_TABLE_WRITERS)} or .jsonl."
        )
    check_writable_file(path)
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise SettingsError(f"The output {path} is also an input, which would be lost. Choose another name.")


def write_predictions(
    path: Path,
    predictions: Iterable[Prediction],
    *,
    submission: bool = False,
    truths: Iterable[Sequence[str]] | None = None,
) -> int:
    """Stream the predictions to a file that appears only when it is whole. Return how many there were."""
    check_output(path, submission=submission)
    written = 0

    def results() -> Iterator[Result]:
        nonlocal written
        pairs = (
            ((each, None) for each in predictions)
            if truths is None
            else zip(predictions, truths, strict=True)
        )
        for result in pairs:
            written += 1
            yield result

    with atomic_file(path) as draft:
        if submission:
            _write_submission(draft, results())
        elif write_table := _TABLE_WRITERS.get(path.suffix.lower()):
            columns = _COLUMNS if truths is None else _COLUMNS | {"truth": str}
            write_table(draft, columns, map(_cells, results()))
        else:
            _write_jsonl(draft, results())
    return written


def _cells(result: Result) -> Cells:
    prediction, truth = result
    best, runner_up, *_ = [*prediction.candidates, None, None]
    cells = [
        prediction.id,
        "; ".join(prediction.labels),
        best.score if best else None,
        runner_up.label if runner_up else None,
        runner_up.score if runner_up else None,
        prediction.stage,
        *([] if truth is None else ["; ".join(truth)]),
    ]
    return [clean_text(cell) if isinstance(cell, str) else cell for cell in cells]


def _write_jsonl(path: Path, results: Iterable[Result]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for prediction, truth in results:
            row = prediction.to_dict() | ({} if truth is None else {"truth": list(truth)})
            file.write(clean_text(json.dumps(row, ensure_ascii=False)) + "\n")


def _write_submission(path: Path, results: Iterable[Result]) -> None:
    """A scoring program reads this file, so its ids and labels get no formula guard."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "label"])
        writer.writerows([clean_text(each.id), clean_text(";".join(each.labels))] for each, _ in results)
