"""Which rows of a sheet are its header, and what they call each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from paircore.io.limits import MAX_LINES_ABOVE_HEADER
from paircore.io.read.header import (
    MAX_HEADER_ROWS,
    ROWS_COMPARED,
    column_paths,
    header_cells,
    header_height,
    is_header,
    known_name_counts,
    with_headings_spread,
)
from paircore.io.rows import cell_text, name_key

Grid = list[list[Any]]
Merged = Sequence[tuple[tuple[int, int], tuple[int, int]]]
"""The top left and the bottom right cell of each range, from 0."""


@dataclass(frozen=True, slots=True)
class SheetHeader:
    """A sheet's header. Its rows are `grid[start:end]`, which is empty where the sheet has none."""

    start: int
    end: int
    paths: list[tuple[str, ...]]
    """Each column's headings, and last its own name, which may be blank."""


def find_sheet_header(grid: Grid, merged: Merged, known_keys: set[str]) -> SheetHeader:
    top = header_index(grid, known_keys)
    head = [[cell_text(cell) for cell in cells] for cells in grid[: top + 1 + ROWS_COMPARED]]
    end = top + header_height(head[top:])
    if (
        end == top + 1
        and not _has_known_name(head[top:], known_keys)
        and not is_header(head[top], head[end:])
    ):
        top = _first_row(head, top)
        if not is_header(head[top], head[top + 1 :], by_name_only=True):
            return SheetHeader(top, top, [("",)] * len(head[top]))
        end = top + 1
    merged = [each for each in merged if each[0][0] < end]
    start = top
    while start and end - start < MAX_HEADER_ROWS and _has_headings(head, start - 1, end, merged):
        start -= 1
    rows = head[start:top] + header_cells(head[top:], end - top)
    across = [(row, left, right) for (row, left), (_, right) in merged if row >= start and right > left]
    for row, left, right in across:
        # The last row has the names, which a merged cell does not give to a second column.
        if row < end - 1:
            cells = rows[row - start]
            cells[left : right + 1] = cells[left : left + 1] * len(cells[left : right + 1])
    return SheetHeader(start, end, column_paths(rows if across else with_headings_spread(rows)))


def header_index(grid: Grid, known_keys: set[str]) -> int:
    """The row with the most known names, or else the first with several cells, since a title has one."""
    head = [name_keys(cells) for cells in grid[: MAX_LINES_ABOVE_HEADER + 1]]
    widths = sorted(filter(None, map(len, head))) or [0]
    # A line such as "Exported:", "today" is narrower than the table.
    several = max(2, (widths[len(widths) // 2] + 1) // 2 + (widths[len(widths) // 2] > 3))
    hits = list(known_name_counts(head, known_keys, MAX_LINES_ABOVE_HEADER))

    def rank(index: int) -> tuple[int, bool, int]:
        keys = head[index]
        is_wide = len(keys) >= several or (len(keys) > 1 and header_height(_texts(grid, index)) > 1)
        return hits[index], is_wide, min(len(keys), 2)

    return max(range(len(head)), key=rank)


def name_keys(cells: list[Any]) -> list[str]:
    return [key for cell in cells if (key := name_key(cell_text(cell)[:200]))]


def _texts(grid: Grid, start: int) -> list[list[str]]:
    return [list(map(cell_text, cells)) for cells in grid[start : start + ROWS_COMPARED]]


def _has_headings(head: list[list[str]], row: int, end: int, merged: Merged) -> bool:
    """Whether a row above the header belongs to it, unlike a title over the whole table."""
    named = [place for place, path in enumerate(column_paths(head[row + 1 : end])) if path[-1]]
    for (top, left), (bottom, right) in merged:
        is_over_some = sum(left <= place <= right for place in named) in range(2, len(named))
        is_title = left <= min(named, default=0) and sum(map(bool, head[row])) == 1
        if top <= row <= bottom and (bottom > row or (is_over_some and not is_title)):
            return True
    first = head[end] if end < len(head) else []
    names_a_column = any(head[row][place] and cell and place not in named for place, cell in enumerate(first))
    return names_a_column and sum(map(bool, head[row])) > 1


def _has_known_name(rows: list[list[str]], known_keys: set[str]) -> bool:
    """In the first row. A word such as "content" that comes again in its column may be a label."""
    first, *below = rows
    places = [place for place, cell in enumerate(first) if name_key(cell) in known_keys]
    is_label = len(places) == 1 and any(row[places[0]] == first[places[0]] for row in below if row != first)
    return bool(places) and (not is_label or is_header(first, below, by_name_only=True))


def _first_row(head: list[list[str]], full: int) -> int:
    """Rows above the first full one may have a text alone. A title is set apart, or in another column."""
    text = max(range(len(head[full])), key=lambda place: sum(len(row[place]) for row in head[full:]))
    rows = [index for index in range(full) if head[index][text]]
    return next(iter(rows[1:] if rows and not any(head[rows[0] + 1]) else rows), full)
