"""DataFrames as results. pandas is imported only when a result needs it."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from paircore.errors import SetupError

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
