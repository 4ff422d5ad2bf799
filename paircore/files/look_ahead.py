"""The rows of a table, each with the layout that the rows so far show."""

from collections.abc import Callable, Iterator
from itertools import islice

from paircore.errors import DataError
from paircore.files.choices_made import tell_choices
from paircore.files.header import Header, MissingColumnError
from paircore.files.layout import Layout
from paircore.files.limits import MAX_ROWS_BEFORE_COLUMN
from paircore.files.malformed import MalformedRow, tolerating
from paircore.files.rows import Row
from paircore.files.sources import Table
from paircore.progress import Progress


def with_layouts(
    table: Table, lay_out: Callable[[Header], Layout], ahead: int, keep_malformed: bool, progress: Progress
) -> Iterator[tuple[Row, Layout]]:
    """Read ahead, because JSON has no header and a row may lack keys that later ones have."""
    names: dict[str, None] = {}
    first: list[Row] = []
    waiting: list[Row] = []
    layout = None

    def next_rows() -> list[Row]:
        with tolerating(keep_malformed):
            return list(islice(table.rows, ahead))

    while (rows := next_rows()) or waiting:
        waiting += rows
        known = len(names)
        names |= {name: None for row in rows for name in row.cells}
        if layout is None or len(names) > known:
            header = Header(table.name, names, first + waiting)
            try:
                layout = lay_out(header)
            except MissingColumnError:
                if rows and len(waiting) < MAX_ROWS_BEFORE_COLUMN:
                    continue
                if isinstance(waiting[0], MalformedRow) and not names:
                    raise DataError(f"No row can be read. {waiting[0].reason}") from None
                raise
            if not first:
                tell_choices(header, layout, progress)
                first = waiting
        yield from ((row, layout) for row in waiting)
        waiting = []
