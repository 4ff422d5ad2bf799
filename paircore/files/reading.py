"""Records from files, DataFrames and lists."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from paircore.errors import DataError
from paircore.files.columns import KNOWN_NAMES, Columns, expected_names, split_role
from paircore.files.label_cells import parse_labels
from paircore.files.layout import Header, Layout, MissingColumnError, find_layout
from paircore.files.limits import MAX_ROWS_BEFORE_COLUMN
from paircore.files.malformed import MalformedRecord, MalformedRow, MalformedRowError, tolerating
from paircore.files.rows import Row, cell_text, clean_text, joined_text
from paircore.files.sources import Data, Table, split_sources
from paircore.records import Record

__all__ = ["Data", "count_records", "read_input", "read_records"]

_DETECT = Columns()
_ROWS_AHEAD = 1000


def read_records(
    data: Data,
    columns: Columns = _DETECT,
    *,
    labels: Literal["required", "ignore"] = "required",
    trained_on: Columns | None = None,
    keep_malformed: bool = False,
) -> Iterator[Record]:
    """Stream the records. `trained_on` fills in what `columns` leaves unset, where the input allows.

    With `keep_malformed`, a row that can't be read is a `MalformedRecord` and not an error.
    """
    trained_on = trained_on or _DETECT
    labelled = labels == "required"
    number = 0
    for source in split_sources(data, columns.encoding, expected_names(columns, trained_on)):
        if isinstance(source, Table):
            for row, layout in _with_layouts(source, columns, trained_on, labelled, keep_malformed):
                number += 1
                try:
                    record = _row_record(source, row, layout, number)
                except MalformedRowError as error:
                    if not keep_malformed:
                        raise
                    record = _malformed_record(row, layout, number, str(error))
                yield record
        else:
            number += 1
            yield _item_record(source, number, labelled)


def count_records(data: Data, columns: Columns = _DETECT, *, trained_on: Columns | None = None) -> int | None:
    """Count the records, raising what reading them would. `None` if they can be read only once."""
    if isinstance(data, Iterator):
        return None
    return sum(1 for _ in read_records(data, columns, labels="ignore", trained_on=trained_on))


def read_input(item: str | dict[str, Any], number: int, trained_on: Columns) -> Record | None:
    """One text or object, read as if no other came with it. `None` if its text is under unknown keys."""
    if isinstance(item, str):
        return _item_record(item, number, labelled=False)
    header, trained = Header("The input", item), [split_role(choice)[1] for choice in trained_on.text]
    if any(map(header.has, trained)):
        item = item | {name: None for name in trained if not header.has(name)}
    try:
        layout = find_layout(Header(header.source, item), _DETECT, trained_on, labelled=False)
    except MissingColumnError:
        is_blank = len(header.matching([*KNOWN_NAMES["id"], trained_on.id or ""])) == len(item)
        return read_input(item | {"text": None}, number, trained_on) if is_blank else None
    return _row_record(Table("The request", iter(()), "input"), Row(number, item), layout, number)


def _with_layouts(
    table: Table, columns: Columns, trained_on: Columns, labelled: bool, keep_malformed: bool
) -> Iterator[tuple[Row, Layout]]:
    """Read ahead, because JSON has no header and a row may lack keys that later ones have."""
    names: dict[str, None] = {}
    waiting: list[Row] = []

    def next_rows() -> list[Row]:
        with tolerating(keep_malformed):
            return list(islice(table.rows, _ROWS_AHEAD))

    while (rows := next_rows()) or waiting:
        waiting += rows
        names |= {name: None for row in rows for name in row.cells}
        try:
            layout = find_layout(Header(table.name, names), columns, trained_on, labelled=labelled)
        except MissingColumnError:
            if rows and len(waiting) < MAX_ROWS_BEFORE_COLUMN:
                continue
            if isinstance(first := waiting[0], MalformedRow) and not names:
                raise DataError(f"No row can be read. {first.reason}") from None
            raise
        yield from ((row, layout) for row in waiting)
        waiting = []


def _row_record(table: Table, row: Row, layout: Layout, number: int) -> Record:
    if isinstance(row, MalformedRow):
        raise MalformedRowError(row.reason)
    cells = row.cells
    line_group = f"{table.fingerprint}:{row.line}" if row.shares_line else None
    try:
        return Record(
            _row_id(row, layout) or str(number),
            {field: _field_text(cells, names) for field, names in layout.fields.items()},
            None if layout.label is None else parse_labels(cells.get(layout.label), layout.label_sep),
            (layout.group is not None and joined_text(cells.get(layout.group))) or line_group,
        )
    except DataError as error:
        raise MalformedRowError(f"{table.name}, {table.row_word} {row.line}: {error}") from None


def _row_id(row: Row, layout: Layout) -> str:
    return "" if layout.id is None else cell_text(row.cells.get(layout.id))


def _field_text(cells: dict[str, Any], names: list[str]) -> str:
    if len(names) == 1 and isinstance(value := cells.get(names[0]), str):
        return cell_text(value)
    return " ".join(text for name in names if (text := joined_text(cells.get(name))))


def _malformed_record(row: Row, layout: Layout, number: int, reason: str) -> MalformedRecord:
    row_id = ""
    with suppress(DataError):
        row_id = _row_id(row, layout)
    return MalformedRecord(row_id or str(number), {}, reason=reason)


def _item_record(item: Any, number: int, labelled: bool) -> Record:
    if isinstance(item, Record):
        fields = {field: clean_text(text) for field, text in item.fields.items()}
        return replace(item, fields=fields, labels=item.labels if labelled else None)
    try:
        text = cell_text(item)
    except DataError:
        raise DataError(f"Row {number} is a {type(item).__name__}. Pass strings or dicts.") from None
    if labelled:
        raise DataError(
            f'Row {number} is a text with no label. Pass dicts such as {{"text": "…", "label": "…"}}, '
            "or, for several files, a list of pathlib.Path."
        )
    return Record(str(number), {"text": text})
