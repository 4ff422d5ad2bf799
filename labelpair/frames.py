"""DataFrames in and out. pandas is imported only when a result needs it."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from paircore.errors import DataError, SetupError
from paircore.io.annotation.answers import MARK, plain_row
from paircore.io.read.records import Data
from paircore.io.rows import Row

if TYPE_CHECKING:
    from pandas import DataFrame


def frame_maker() -> Callable[[Iterable[Mapping[str, Any]]], "DataFrame"]:
    """Call it first, so that a lack of pandas does not show only after the long work."""
    try:
        import pandas as pd
    except ImportError:
        raise SetupError("The result is a DataFrame, which needs pandas. Run: pip install pandas") from None
    return lambda rows: pd.DataFrame(
        {name: list(cell) if isinstance(cell, tuple) else cell for name, cell in row.items()} for row in rows
    )


def with_plain_answers(data: Any) -> Data:
    """A DataFrame from `suggest` is read like its sheet, where `a; b` is two labels. Other data stays."""
    if not (hasattr(data, "itertuples") and MARK in data.columns):
        return data
    rows = []
    for number, cells in enumerate(data.rename(columns=str).to_dict("records"), 1):
        try:
            rows.append(plain_row(Row(number, cells)).cells)
        except DataError as error:
            raise DataError(f"The DataFrame, row {number}: {error}") from None
    return rows
