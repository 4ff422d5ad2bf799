"""An audit's ranking as JSON Lines or as a table."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from paircore.files.row_writers import write_named_rows

_NUMBERS = ("rank", "chance", "likelier_chance")


def write_audit(path: Path, rows: Iterator[dict[str, Any]]) -> None:
    first = next(rows)
    write_named_rows(path, {name: float if name in _NUMBERS else str for name in first}, chain([first], rows))
