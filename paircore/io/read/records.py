"""Records from files, DataFrames and lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict, Unpack

from paircore.io.annotation.corrections import with_implied_correction
from paircore.io.annotation.label_studio import WantedQuestion
from paircore.io.columns.header import Header, MissingColumnError
from paircore.io.columns.known_names import ID_ROLES
from paircore.io.columns.layout import LabelUse, Layout, find_layout
from paircore.io.columns.options import Columns, expected_names, split_role
from paircore.io.limits import MAX_ROWS_BEFORE_COLUMN
from paircore.io.malformed import MalformedRowError
from paircore.io.read.look_ahead import with_layouts
from paircore.io.read.row_records import item_record, malformed_record, row_record
from paircore.io.read.sources import Data, Table, split_sources
from paircore.io.rows import Row
from paircore.progress import SILENT, Progress
from paircore.records import Record

_DETECT = Columns()
_ROWS_AHEAD = 1000


class Options(TypedDict, total=False):
    """Those of `readings`."""

    labels: LabelUse
    trained_on: Columns | None
    keep_malformed: bool
    progress: Progress


@dataclass(slots=True)
class Reading:
    record: Record
    source: int
    """Which of the inputs."""
    row: Row | None = None
    layout: Layout | None = None
    """Like the row, `None` for a string or a record in a list."""

    @property
    def kept_cells(self) -> dict[str, Any]:
        """The whole row for an output to keep: every column in order, and the cells as they are stored."""
        return with_implied_correction(
            (self.row.stored or self.row.cells) if self.row else self.record.fields
        )


def readings(
    data: Data,
    columns: Columns = _DETECT,
    *,
    labels: LabelUse = "required",
    trained_on: Columns | None = None,
    keep_malformed: bool = False,
    progress: Progress = SILENT,
) -> Iterator[Reading]:
    """Stream the records, each with what it was read from.

    `trained_on` fills in what `columns` leaves unset, where the input allows. With `keep_malformed`, a row
    that can't be read is a `MalformedRecord` and not an error. `progress` hears which columns were taken.
    """
    trained_on = trained_on or _DETECT
    # The few rows that someone has labelled may be anywhere in a sheet, and they show where the labels are.
    ahead = _ROWS_AHEAD if labels == "ignore" else MAX_ROWS_BEFORE_COLUMN
    lay_out = partial(find_layout, columns=columns, trained_on=trained_on, labels=labels)
    question = WantedQuestion(columns.label, trained_on.label, is_needed=labels != "ignore")
    sources = split_sources(data, columns, expected_names(columns, trained_on), question)
    number = 0
    for place, source in enumerate(sources):
        if not isinstance(source, Table):
            number += 1
            yield Reading(item_record(source, number, labels), place)
            continue
        for row, layout in with_layouts(source, lay_out, ahead, keep_malformed, progress):
            number += 1
            try:
                record = row_record(source, row, layout, number)
            except MalformedRowError as error:
                if not keep_malformed:
                    raise
                record = malformed_record(row, layout, number, str(error))
            yield Reading(record, place, row, layout)


def read_records(data: Data, columns: Columns = _DETECT, **options: Unpack[Options]) -> Iterator[Record]:
    """Stream the records alone."""
    return (each.record for each in readings(data, columns, **options))


def count_records(data: Data, columns: Columns = _DETECT, *, trained_on: Columns | None = None) -> int | None:
    """Count the records, raising what reading them would. `None` if they can be read only once."""
    if isinstance(data, Iterator):
        return None
    return sum(1 for _ in read_records(data, columns, labels="ignore", trained_on=trained_on))


def read_input(item: str | dict[str, Any], number: int, trained_on: Columns) -> Record | None:
    """One text or object, read as if no other came with it. `None` if its text is under unknown keys."""
    if isinstance(item, str):
        return item_record(item, number, "ignore")
    header, trained = Header("The input", item), [split_role(choice)[1] for choice in trained_on.text]
    if any(map(header.has, trained)):
        item = item | {name: None for name in trained if not header.has(name)}
    row = Row(number, item)
    try:
        layout = find_layout(Header(header.source, item, [row]), _DETECT, trained_on, "ignore")
    except MissingColumnError:
        ids = {name for role in ID_ROLES for name in header.known_as(role, ())}
        is_blank = len(ids.union(header.matching([trained_on.id or ""]))) == len(item)
        return read_input(item | {"text": None}, number, trained_on) if is_blank else None
    return row_record(Table("The request", iter(()), "input"), row, layout, number)
