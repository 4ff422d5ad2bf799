"""A header of several rows, in which a heading stands over the columns below it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from paircore.io.columns.cell_kinds import is_date, is_number
from paircore.io.columns.header import UNNAMED, NamePaths
from paircore.io.columns.known_names import ID_ROLES, MEANINGS, TEXT_ROLES
from paircore.io.labels.cells import PATH_SEPARATOR
from paircore.io.labels.marks import is_mark
from paircore.io.rows import Row, clean_text, name_key, unique_names

MAX_HEADER_ROWS = 5
ROWS_COMPARED = 30

_LONGEST_NAME = 80
_REPEAT_COUNT = re.compile(r" \(\d+\)$")


def header_height(rows: Sequence[Sequence[str]]) -> int:
    """How many of the rows, which are equally long, make up the header that the first one starts."""
    height = 1
    while height < min(MAX_HEADER_ROWS, len(rows) - 1) and _continues_header(rows, height):
        height += 1
    return height


def header_cells(rows: Sequence[Sequence[str]], height: int) -> list[list[str]]:
    """The header's rows, less the values of a column that someone has filled from the second row down."""
    return [list(rows[0]), *(_names_in(rows, depth) for depth in range(1, height))]


def with_headings_spread(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each heading also over the columns to its right, which is all that CSV keeps of a merged cell."""
    spread = [list(cells) for cells in rows]
    for depth, cells in enumerate(spread[:-1]):
        for place in range(1, len(cells)):
            has_parts = all(any(below[at] for below in rows[depth + 1 :]) for at in (place - 1, place))
            is_same_block = all(above[place] == above[place - 1] for above in spread[:depth])
            if not cells[place] and has_parts and is_same_block:
                cells[place] = cells[place - 1]
    return spread


def column_paths(rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Each column's headings from the top down, and last its own name."""
    return [tuple(dict.fromkeys(filter(None, cells))) or ("",) for cells in zip(*rows, strict=True)]


def column_names(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """A name that comes under several headings, such as "Other", keeps its own, which a flat copy needs."""
    counts = Counter(path[-1] for path in paths)
    repeated = {name for name, count in counts.items() if count > 1 and name_key(name) not in MEANINGS}
    return [PATH_SEPARATOR.join(path[-2:] if path[-1] in repeated else path[-1:]) for path in paths]


def under_whole_header(rows: Iterator[Row], first: Row) -> tuple[Iterator[Row], NamePaths]:
    """The rows of a text table, less any that continue its header, and under the names that those give."""
    names = list(first.cells)
    top = ["" if UNNAMED.fullmatch(name) else _REPEAT_COUNT.sub("", name) for name in names]
    if len(set(filter(None, top))) == len(top) or not any(top):
        return chain([first], rows), {}
    head = [first, *islice(rows, ROWS_COMPARED)]
    # A row has cells beyond the last name only where it fills them.
    last = max((_number(name) for row in head for name in row.cells), default=0)
    names = [name for place, name in enumerate(names, 1) if _number(name) in (0, place)]
    names += [f"Column {number}" for number in range(len(names) + 1, last + 1)]
    top = (top + [""] * len(names))[: len(names)]
    grid = [top, *([clean_text(str(row.cells.get(name) or "")) for name in names] for row in head)]
    if (height := header_height(grid)) == 1:
        return chain(head, rows), {}
    paths = column_paths(with_headings_spread(header_cells(grid, height)))
    new = dict(zip(names, unique_names(column_names(paths)), strict=True))
    blank = dict.fromkeys(new.values(), "")
    renamed = (
        replace(row, cells=blank | {new.get(name, name): cell for name, cell in row.cells.items()})
        if row.cells
        else row
        for row in chain(head[height - 1 :], rows)
    )
    return renamed, dict(zip(new.values(), paths, strict=True))


def _number(name: str) -> int:
    return int(name.removeprefix("Column ")) if name.startswith("Column ") and UNNAMED.fullmatch(name) else 0


def _names_in(rows: Sequence[Sequence[str]], depth: int) -> list[str]:
    def is_value(place: int, cell: str) -> bool:
        return is_mark(cell) or is_date(cell) or any(row[place] == cell for row in rows[depth + 2 :])

    return ["" if cell and is_value(place, cell) else cell for place, cell in enumerate(rows[depth])]


def _continues_header(rows: Sequence[Sequence[str]], depth: int) -> bool:
    above, body = header_cells(rows, depth)[-1], rows[depth + 1 :]
    for name, cell in zip(rows[0], rows[depth], strict=True):
        meaning = MEANINGS.get(name_key(name))
        if cell and meaning and meaning.role in (*TEXT_ROLES, *ID_ROLES) and name_key(cell) not in MEANINGS:
            return False
    names = [path[-1] for path in column_paths(header_cells(rows, depth))]
    # A cell that was merged down may be saved in each of its rows.
    cells = ["" if cell == name else cell for cell, name in zip(_names_in(rows, depth), names, strict=True)]
    has_plain_column = splits_heading = is_under_heading = False
    for place, (name, cell) in enumerate(zip(names, cells, strict=True)):
        below = [row[place] for row in body]
        is_further_part = place > 0 and above[place] in ("", above[place - 1])
        if not is_further_part:
            is_under_heading = bool(above[place] and cell)
        if not cell:
            has_plain_column |= bool(name) and any(below)
            continue
        if len(cell) > _LONGEST_NAME:
            return False
        splits_heading |= is_under_heading and is_further_part
    has_known_name = any(name_key(cell) in MEANINGS for cell in cells)
    return (
        splits_heading
        and (has_plain_column or has_known_name)
        and not all(map(is_number, filter(None, cells)))
    )
