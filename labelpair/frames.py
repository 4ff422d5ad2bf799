"""DataFrames as results, and as they come back. pandas is imported only when a result needs it."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from paircore.errors import SetupError
from paircore.io.annotation.answers import MARK, ONE_ANSWER, SEVERAL_ANSWERS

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


def split_concatenated(data: Any) -> Any:
    """Undo `pd.concat([tagged, batch])`, or the tagged rows would be read by the batch's columns."""
    if not (hasattr(data, "itertuples") and MARK in data.columns and data.columns.is_unique):
        return data
    picked = data[MARK].notna()
    batch, others = data[picked], data[~picked].dropna(axis=1, how="all")
    own = [name for name in others if name not in (ONE_ANSWER, SEVERAL_ANSWERS) and batch[name].isna().all()]
    if batch.empty or not own:
        return data
    parts = [others, batch.drop(columns=own)]
    return parts[::-1] if picked.iloc[0] else parts
