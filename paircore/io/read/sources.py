"""Whatever a user passes as data, as a series of tables and ready records."""

import codecs
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from paircore.errors import DataError
from paircore.io.annotation.answers import MARK, plain_row
from paircore.io.annotation.label_studio import WantedQuestion, flat_rows
from paircore.io.columns.options import Columns
from paircore.io.read.tables import read_rows
from paircore.io.read.workbook.rows import WORKBOOK_SUFFIXES
from paircore.io.rows import Row
from paircore.records import Record


class DataFrame(Protocol):
    """As much of a pandas DataFrame as reading needs."""

    @property
    def columns(self) -> Any: ...

    def itertuples(self, index: bool, name: None) -> Iterable[tuple[Any, ...]]: ...


Data: TypeAlias = (
    str
    | os.PathLike[str]
    | DataFrame
    | Iterable[os.PathLike[str] | DataFrame | str | Mapping[str, Any] | Record]
)
"""A string is a path, but a string in a list is a text."""


@dataclass(frozen=True, slots=True)
class Table:
    """The rows of one file, DataFrame or run of dicts, with its name for messages."""

    name: str
    rows: Iterator[Row]
    row_word: str = "row"
    fingerprint: str = ""
    """Tells files apart without carrying their paths into a saved model."""


def split_sources(
    data: Any, columns: Columns, known: Collection[str], question: WantedQuestion
) -> Iterator[Any]:
    """Yield a `Table` for each file, DataFrame or run of dicts, and any other item as it is."""
    if isinstance(data, str | os.PathLike):
        yield _file_table(Path(data), columns, known, question)
    elif hasattr(data, "itertuples"):
        yield Table("The DataFrame", _plain_rows(_frame_rows(data), "The DataFrame, row"))
    elif isinstance(data, Mapping | bytes) or not isinstance(data, Iterable):
        raise DataError(
            f"Can't read data of type {type(data).__name__}. "
            "Pass a path, a DataFrame, or a list of strings or dicts."
        )
    else:
        for are_dicts, run in groupby(enumerate(data, 1), lambda pair: isinstance(pair[1], Mapping)):
            if are_dicts:
                rows: Iterator[Row] = (Row(number, _by_name(item.items())) for number, item in run)
                rows = flat_rows(rows, "The data", "row", question, known)
                yield Table("The data", _plain_rows(rows, "The data, row"))
            else:
                for _, item in run:
                    is_table = isinstance(item, os.PathLike) or hasattr(item, "itertuples")
                    yield from split_sources(item, columns, known, question) if is_table else [item]


def _file_table(path: Path, columns: Columns, known: Collection[str], question: WantedQuestion) -> Table:
    encoding = "utf-8" if columns.encoding and _is_own_utf8(path) else columns.encoding
    rows = read_rows(path, encoding=encoding, known=known, sheet=columns.sheet)
    row_word = "row" if path.suffix.lower() in (".parquet", *WORKBOOK_SUFFIXES) else "line"
    rows = flat_rows(rows, str(path), row_word, question, known)
    fingerprint = hashlib.sha256(bytes(path.absolute())).hexdigest()[:12]
    return Table(str(path), _plain_rows(rows, f"{path}, {row_word}"), row_word, fingerprint)


def _is_own_utf8(path: Path) -> bool:
    """An encoding that is named for the user's other files must not garble one that labelpair wrote."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(1 << 20)
            is_own = MARK.encode() in head or b"_correction" in head
            return is_own and head.startswith((codecs.BOM_UTF8, b"[", b"{"))
    return False


def _plain_rows(rows: Iterator[Row], place: str) -> Iterator[Row]:
    for row in rows:
        try:
            yield plain_row(row)
        except DataError as error:
            raise DataError(f"{place} {row.line}: {error}") from None


def _frame_rows(frame: DataFrame) -> Iterator[Row]:
    names = [str(name) for name in frame.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(f"The DataFrame has two columns named {repeated[0]!r}. Rename one.")
    for number, values in enumerate(frame.itertuples(index=False, name=None), 1):
        yield Row(number, dict(zip(names, values, strict=True)))


def _by_name(cells: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    return {str(name): value for name, value in cells}
