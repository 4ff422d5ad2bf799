"""Lines of CSV or TSV as cells, with the quotes that are out of place found."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from paircore.io.columns.cell_kinds import is_code, shape
from paircore.io.read.formats.text_files import GarbledLine

SplitRow: TypeAlias = tuple[int, list[str], str | None]
"""A row's first line, its cells, and what is wrong with it."""

QUOTING_FIX = 'Put the whole cell in quotes, and double each quote inside it ("").'
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def split_rows(
    path: Path, lines: Iterator[str], separator: str, first_line: int, width: int, sample: Sequence[list[str]]
) -> Iterator[SplitRow]:
    """`width` is the table's number of columns, and `sample` has its first rows."""
    taken: list[str] = []
    put_back: deque[str] = deque()
    seen = [Counter(cells[column] for cells in sample if column < len(cells)) for column in range(width)]

    def feed() -> Iterator[str]:
        while (text := put_back.popleft() if put_back else next(lines, None)) is not None:
            taken.append(text)
            yield text

    line = first_line
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if len(taken) > 1 and _swallows_rows(taken, separator, seen):
                    last = line + len(taken) - 1
                    cause = (
                        f"a quote opens a cell that takes in the rows down to line {last} "
                        "(if they really are one cell, save the file as .xlsx)"
                    )
                    break
                yield line, cells, _garbling(taken)
                line += len(taken)
                taken.clear()
            else:
                return
        except csv.Error as error:
            cause = f"a quote is unclosed or closed too early ({error})"
        # Many programs write tab-separated text with no quoting at all.
        if separator == "\t" and len(cells := _literal_cells(taken[0], separator)) == width:
            yield line, cells, _garbling(taken[:1])
        else:
            yield line, [], f"{path}, line {line}: {cause}. {QUOTING_FIX}"
        put_back.extendleft(reversed(taken[1:]))
        line += 1
        taken.clear()


def whole_lines(lines: Iterable[str]) -> Iterator[SplitRow]:
    """Each line as a row of one cell."""
    for number, line in enumerate(lines, 1):
        yield number, [_unquoted(line.strip())] if line.strip() else [], _garbling([line])


def sample_rows(head: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows in a file's first lines, however they are quoted, each with the index of its first line."""
    rows = []
    start = 0
    while start < len(head):
        reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True, strict=True)
        cells, count = _literal_cells(head[start], separator), 1
        with suppress(csv.Error):
            cells, count = next(reader), reader.line_num
        rows.append((start, [cell.strip() for cell in cells]))
        start += count
    return rows


def _garbling(lines: Iterable[str]) -> str | None:
    return next((line.reason for line in lines if isinstance(line, GarbledLine)), None)


def _literal_cells(line: str, separator: str) -> list[str]:
    return [_unquoted(cell) for cell in line.rstrip("\r\n").split(separator)]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _swallows_rows(lines: list[str], separator: str, seen: list[Counter[str]]) -> bool:
    """Whether the lines of one cell are really rows, between an opening quote and, say, an inch mark."""
    rows = [_literal_cells(line, separator) for line in lines if line.strip()]
    full = [cells for cells in rows if len(cells) == len(seen)]
    if len(full) < 2 or 3 * len(full) < 2 * len(rows):
        return False
    opened = next((column for column, cell in enumerate(rows[0]) if cell.lstrip().startswith('"')), 0)
    for column, values in enumerate(seen):
        # Of the first line, what precedes the quote lies outside the cell; of the last, what follows it.
        outside, *inside = (cells[column].strip() for cells in (full if column < opened else full[::-1]))
        if column != opened and outside and _fit_column(inside, outside, values, separator):
            return True
    return False


def _fit_column(cells: list[str], example: str, values: Counter[str], separator: str) -> bool:
    are_alike = all(shape(cell) == shape(example) for cell in cells)
    if is_code(example):
        # The steps of a numbered list are no ids: they repeat those of other rows, or are shorter.
        is_unique = len(values) == values.total()
        misfits = (abs(len(cell) - len(example)) > 1 or (is_unique and cell in values) for cell in cells)
        return are_alike and (separator == "\t" or not any(misfits))
    # Prose has commas, but hardly any tabs.
    return (are_alike and separator == "\t") or any(
        cell == example or cell in values for cell in cells if cell
    )
