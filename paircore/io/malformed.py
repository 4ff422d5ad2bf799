"""Rows that can't be read. They are errors, unless whoever pulls the rows has asked to be handed them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from paircore.errors import DataError
from paircore.io.rows import Row
from paircore.records import Record

_TOLERATED = ContextVar("malformed rows are tolerated", default=False)


class MalformedRowError(DataError):
    """One row is at fault, and the rows after it could still be read."""


@dataclass(frozen=True, slots=True)
class MalformedRow(Row):
    """A row that can't be read, with the reason and no cells."""

    reason: str = ""


@dataclass(frozen=True, slots=True)
class MalformedRecord(Record):
    """The record of such a row, with the reason and no text."""

    reason: str = ""


@contextmanager
def tolerating(tolerated: bool) -> Iterator[None]:
    """Holds for the rows that are pulled inside the block, which must not yield."""
    token = _TOLERATED.set(tolerated)
    try:
        yield
    finally:
        _TOLERATED.reset(token)


def malformed(line: int, reason: str) -> MalformedRow:
    if not _TOLERATED.get():
        raise MalformedRowError(reason) from None
    return MalformedRow(line, {}, reason=reason)
