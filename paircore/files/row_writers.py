"""Rows of named values as JSON Lines or as a table."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from paircore.files.rows import clean_text
from paircore.files.table_writers import TABLE_WRITERS, ColumnTypes


def write_named_rows(path: Path, columns: ColumnTypes, rows: Iterable[Mapping[str, Any]]) -> None:
    """In a table, a list is joined. A `tuple` is labels, which are never left blank."""
    if write_table := TABLE_WRITERS.get(path.suffix.lower()):
        write_table(path, columns, ([_cell(row.get(name)) for name in columns] for row in rows))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(clean_text(json.dumps(row, ensure_ascii=False)) + "\n" for row in rows)


def label_cell(labels: Iterable[str]) -> str:
    """A blank would mean unlabelled, so "none fits" is written as in the input."""
    return "; ".join(labels) or "[]"


def _cell(value: Any) -> str | float | None:
    if isinstance(value, tuple | list):
        value = label_cell(value) if isinstance(value, tuple) else "; ".join(value)
    return clean_text(value) if isinstance(value, str) else value
