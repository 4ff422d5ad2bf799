"""An audit's ranking as JSON Lines or as a table."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from paircore.atomic import atomic_file
from paircore.files.prediction_writers import _TABLE_WRITERS
from paircore.files.rows import clean_text

_NUMBERS = ("rank", "chance", "likelier_chance")
_LABEL_LISTS = ("labels", "likelier_labels")


def write_audit(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    with atomic_file(path) as draft:
        if write_table := _TABLE_WRITERS.get(path.suffix.lower()):
            first = next(rows)
            columns = {name: float if name in _NUMBERS else str for name in first}
            write_table(
                draft, columns, ([_cell(*item) for item in row.items()] for row in chain([first], rows))
            )
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(clean_text(json.dumps(row, ensure_ascii=False)) + "\n" for row in rows)


def label_cell(labels: list[str]) -> str:
    """A blank would mean unlabelled, so "none fits" is written as in the input."""
    return "; ".join(labels) or "[]"


def _cell(name: str, value: Any) -> str | float | None:
    if isinstance(value, list):
        value = label_cell(value) if name in _LABEL_LISTS else "; ".join(value)
    return clean_text(value) if isinstance(value, str) else value
