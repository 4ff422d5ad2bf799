"""Records from files, DataFrames and lists."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from paircore.errors import DataError
from paircore.files.columns import KNOWN_NAMES, Columns, expected_names, split_role
from paircore.files.label_cells import parse_labels
from paircore.files.layout import Header, Layout, MissingColumnError, find_layout
from paircore.files.limits import MAX_ROWS_BEFORE_COLUMN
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
) -> Iterator[Record]:
    """Stream the records. `trained_on` fills in what `columns` leaves unset, where the input allows."""
    trained_on = trained_on or _DETECT
    labelled = labels == "required"
    number = 0
    for source in split_sources(data, columns.encoding, expected_names(columns, trained_on)):
        if isinstance(source, Table):
            for row, layout in _with_layouts(source, columns, trained_on, labelled):
                number += 1
                yield _row_record(source, row, layout, number)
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
    table: Table, columns: Columns, trained_on: Columns, labelled: bool
) -> Iterator[tuple[Row, Layout]]:
    """Read ahead, because JSON has no header and a row may lack keys that later ones have."""
    names: dict[str, None] = {}
    waiting: list[Row] = []
    while (rows := list(islice(table.rows, _ROWS_AHEAD))) or waiting:
        waiting += rows
        names |= {name: None for row in rows for name in row.cells}
        try:
            layout = find_layout(Header(table.name, names), columns, trained_on, labelled=labelled)
        except MissingColumnError:
            if rows and len(waiting) < MAX_ROWS_BEFORE_COLUMN:
                continue
            raise
        yield from ((row, layout) for row in waiting)
        waiting = []


def _row_record(table: Table, row: Row, layout: Layout, number: int) -> Record:
    def cell(name: str | None) -> Any:
        return None if name is None else row.cells.get(name)

    line_group = f"{table.fingerprint}:{row.line}" if row.shares_line else None
    try:
        return Record(
            id=cell_text(cell(layout.id)) or str(number),
            fields={
                field: " ".join(text for name in names if (text := joined_text(cell(name))))
                for field, names in layout.fields.items()
            },
            labels=parse_labels(cell(layout.label), layout.label_sep),
            group=joined_text(cell(layout.group)) or line_group,
        )
    except DataError as error:
        raise DataError(f"{table.name}, {table.row_word} {row.line}: {error}") from None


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
