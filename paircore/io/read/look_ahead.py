"""The rows of a table, each with the layout that the rows so far show."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice

from paircore.errors import DataError
from paircore.io.columns.header import Header, MissingColumnError, NamePaths
from paircore.io.columns.layout import Layout
from paircore.io.columns.notes import report_choices
from paircore.io.labels.levels import ParentFiller
from paircore.io.limits import MAX_ROWS_BEFORE_COLUMN
from paircore.io.malformed import MalformedRow, tolerating
from paircore.io.read.header import under_whole_header
from paircore.io.read.sources import Table
from paircore.io.read.workbook.rows import SheetRow
from paircore.io.rows import Row
from paircore.progress import Progress


def with_layouts(
    table: Table, lay_out: Callable[[Header], Layout], ahead: int, keep_malformed: bool, progress: Progress
) -> Iterator[tuple[Row, Layout]]:
    """Read ahead, because JSON has no header and a row may lack keys that later ones have."""
    names: dict[str, None] = {}
    first: list[Row] = []
    waiting: list[Row] = []
    layout = filler = None
    with tolerating(keep_malformed):
        all_rows, paths, numbers = _below_header(table)

    def next_rows() -> list[Row]:
        with tolerating(keep_malformed):
            return list(islice(all_rows, ahead))

    while (rows := next_rows()) or waiting:
        waiting += rows
        known = len(names)
        names |= {name: None for row in rows for name in row.cells}
        if layout is None or len(names) > known:
            header = Header(table.name, names, first + waiting, True, paths, numbers)
            try:
                layout = lay_out(header)
            except MissingColumnError:
                if rows and len(waiting) < MAX_ROWS_BEFORE_COLUMN:
                    continue
                if isinstance(waiting[0], MalformedRow) and not names:
                    raise DataError(f"No row can be read. {waiting[0].reason}") from None
                raise
            has_levels = layout.labels is not None and layout.labels.form == "levels"
            filler = ParentFiller(header, layout.labels.names) if layout.labels and has_levels else None
            if not first:
                report_choices(header, layout, progress)
                first = waiting
        yield from ((row, layout) for row in (filler.filled(waiting) if filler else waiting))
        waiting = []


def _below_header(table: Table) -> tuple[Iterator[Row], NamePaths, Mapping[str, int]]:
    if (first := next(table.rows, None)) is None:
        return table.rows, {}, {}
    if isinstance(first, SheetRow):
        return chain([first], table.rows), first.paths, first.numbers
    if first.stored is not None or not all(isinstance(cell, str) for cell in first.cells.values()):
        return chain([first], table.rows), {}, {}
    return *under_whole_header(table.rows, first), {}
