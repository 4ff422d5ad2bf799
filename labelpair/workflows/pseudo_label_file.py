"""The pseudo-labels that a model learnt from, for the user to look through."""

from collections import defaultdict
from typing import Any

from labelpair.outputs.rule import FileOutput
from labelpair.workflows.recollection import filled_fields
from paircore.files.row_writers import write_named_rows
from paircore.predictions import SCORE_DIGITS
from paircore.records import Record
from rerank.pool_training import PoolReport

# No column has a name that `train` takes for labels, so a guess can't pass for the user's answer.
_COLUMNS = {"id": str, "pseudo_labels": str, "score": float, "round": float, "method": str}


def write_pseudo_labels(output: FileOutput, report: PoolReport | None) -> None:
    report = report or PoolReport(0, [], [], [])
    # A model with no labelled rows has no held-out ones, and so no rounds to report.
    methods = defaultdict(lambda: "self-training", enumerate(each.method for each in report.rounds))
    records = [*report.corrections, *(each.record for each in report.pseudo_labels)]
    rows = [_row(record, None, None, "correction") for record in report.corrections] + [
        _row(each.record, round(each.score, SCORE_DIGITS), each.round, methods[each.round])
        for each in report.pseudo_labels
    ]
    with output.writing() as draft:
        write_named_rows(draft, _COLUMNS | dict.fromkeys(map(_column, filled_fields(records)), str), rows)


def _row(record: Record, score: float | None, number: int | None, method: str) -> dict[str, Any]:
    own = dict(zip(_COLUMNS, (record.id, record.labels, score, number, method), strict=True))
    return own | {_column(field): text for field, text in record.fields.items()}


def _column(field: str) -> str:
    return f"text: {field}" if field in _COLUMNS else field
