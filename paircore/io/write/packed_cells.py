"""A user's cell of any type, in a form that a job can store as JSON, and back as a table's cell."""

from collections.abc import Collection
from datetime import date, datetime, time
from decimal import Decimal
from math import isfinite
from typing import Any

from paircore.io.write.tables import Cell, json_bytes

SHEET_DIGITS = 15
"""A spreadsheet would round a longer number, which is most likely an id."""
_TIMES: dict[str, Any] = {"date": date, "datetime": datetime, "time": time}
_FIRST_YEAR_OF_SHEETS = 1900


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


def column_type(types: Collection[type]) -> type:
    """The one type that holds cells of all these."""
    kinds = set(types) - {type(None)}
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and time not in kinds else str


def as_type(cell: Cell, kind: type) -> Cell:
    if kind is not str:
        return float(cell) if kind is float and isinstance(cell, int) else cell
    # A workbook keeps every number as a float, and shows 3.0 as 3.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 10**SHEET_DIGITS:
        return str(int(cell))
    return None if cell is None else str(cell)
