"""What a file holds: its labels, the lengths of its texts, and its duplicates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from labelpair.reports.examples import shortened
from paircore.records import Record
from paircore.splits import text_key

_GROUPS_SHOWN = 20
_IDS_SHOWN = 10


def describe_records(records: Sequence[Record]) -> dict[str, Any]:
    labelled = [record.labels for record in records if record.labels is not None]
    fields = dict.fromkeys(field for record in records for field in record.fields)
    return {
        "rows_without_text": sum(not record.text for record in records),
        "labelled_rows": len(labelled),
        "rows_with_several_labels": sum(len(labels) > 1 for labels in labelled),
        "rows_where_none_fits": sum(not labels for labels in labelled),
        "label_counts": dict(Counter(label for labels in labelled for label in labels).most_common()),
        "lengths": {
            field: _lengths([len(record.fields.get(field, "")) for record in records]) for field in fields
        },
        "duplicates": _duplicates(records),
    }


def _lengths(lengths: Sequence[int]) -> dict[str, int]:
    """In characters, among the cells that are filled."""
    filled = [length for length in lengths if length]
    marks = np.quantile(filled or [0], [0, 0.5, 0.95, 1], method="inverted_cdf").tolist()
    return {"empty": len(lengths) - len(filled)} | dict(
        zip(("min", "median", "p95", "max"), marks, strict=True)
    )


def _duplicates(records: Sequence[Record]) -> dict[str, Any]:
    same_text = _repeats([record for record in records if record.text], lambda record: text_key(record.text))
    same_text.sort(key=lambda group: (not _conflict(group), -len(group)))
    return {
        "texts": sum(len(group) - 1 for group in same_text),
        "ids": sum(len(group) - 1 for group in _repeats(records, lambda record: record.id)),
        "conflicts": sum(map(_conflict, same_text)),
        "examples": [
            {
                "title": shortened(group[0].title),
                "rows": len(group),
                "ids": [shortened(record.id) for record in group[:_IDS_SHOWN]],
                "labels": list(dict.fromkeys(label for record in group for label in record.labels or ())),
                "conflict": _conflict(group),
            }
            for group in same_text[:_GROUPS_SHOWN]
        ],
    }


def _repeats(records: Sequence[Record], key: Callable[[Record], str]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return [group for group in groups.values() if len(group) > 1]


def _conflict(group: Sequence[Record]) -> bool:
    return len({frozenset(record.labels) for record in group if record.labels is not None}) > 1
