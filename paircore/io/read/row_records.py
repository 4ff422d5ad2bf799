"""A row, or an item of a list, as a record."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from paircore.errors import DataError
from paircore.io.columns.header import DASH
from paircore.io.columns.layout import LabelUse, Layout
from paircore.io.malformed import MalformedRecord, MalformedRow, MalformedRowError
from paircore.io.read.markup import strip_markup
from paircore.io.read.sources import Table
from paircore.io.rows import Row, cell_text, clean_text, joined_text
from paircore.records import Record


def row_record(table: Table, row: Row, layout: Layout, number: int) -> Record:
    if isinstance(row, MalformedRow):
        raise MalformedRowError(row.reason)
    cells = row.cells
    line_group = f"{table.fingerprint}:{row.line}" if row.shares_line else None
    try:
        fields = {field: _field_text(cells, field, layout) for field in layout.fields}
        return Record(
            row_id(row, layout) or str(number),
            fields,
            _labels(cells, layout, has_text=any(fields.values())),
            (layout.group is not None and _text(cells.get(layout.group), layout)) or line_group,
        )
    except DataError as error:
        raise MalformedRowError(f"{table.name}, {table.row_word} {row.line}: {error}") from None


def row_id(row: Row, layout: Layout) -> str:
    text = "" if layout.id is None else cell_text(row.cells.get(layout.id))
    return "" if layout.dash_is_blank and text == DASH else text


def malformed_record(row: Row, layout: Layout, number: int, reason: str) -> MalformedRecord:
    own_id = ""
    with suppress(DataError):
        own_id = row_id(row, layout)
    return MalformedRecord(own_id or str(number), {}, reason=reason)


def item_record(item: Any, number: int, labels: LabelUse) -> Record:
    if isinstance(item, Record):
        fields = {field: _plain(clean_text(text)) for field, text in item.fields.items()}
        return replace(item, fields=fields, labels=None if labels == "ignore" else item.labels)
    try:
        text = cell_text(item)
    except DataError:
        raise DataError(f"Row {number} is a {type(item).__name__}. Pass strings or dicts.") from None
    if labels == "required":
        raise DataError(
            f'Row {number} is a text with no label. Pass dicts such as {{"text": "…", "label": "…"}}, '
            "or, for several files, a list of pathlib.Path."
        )
    return Record(str(number), {"text": _plain(text)})


def _labels(cells: dict[str, Any], layout: Layout, *, has_text: bool) -> tuple[str, ...] | None:
    # Under columns of marks, a row with no text holds their totals.
    if layout.labels is None or (layout.labels.form == "marks" and not has_text):
        return None
    corrected = layout.corrections.read(cells) if layout.corrections else None
    return layout.labels.read(cells) if corrected is None else layout.labels.cut(corrected)


def _field_text(cells: dict[str, Any], field: str, layout: Layout) -> str:
    own = [text for name in layout.fields[field] if (text := _plain(_text(cells.get(name), layout)))]
    if own:
        return " ".join(own)
    spares = (_plain(_text(cells.get(name), layout)) for name in layout.spares.get(field, ()))
    return next(filter(None, spares), "")


def _plain(text: str) -> str:
    stripped = strip_markup(text)
    # An entity may stand for a character that needs cleaning.
    return text if stripped is text else clean_text(stripped)


def _text(cell: Any, layout: Layout) -> str:
    text = clean_text(cell) if isinstance(cell, str) else joined_text(cell)
    return "" if layout.dash_is_blank and text == DASH else text
