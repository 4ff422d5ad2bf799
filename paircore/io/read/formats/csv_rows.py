"""Rows of CSV and TSV, whatever the separator, with or without a header, and of plain text."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from paircore.errors import DataError
from paircore.io.formula_guard import unguard
from paircore.io.limits import MAX_COLUMNS, MAX_ROW_CHARACTERS
from paircore.io.malformed import malformed
from paircore.io.read.formats.csv_cells import QUOTING_FIX, SplitRow, sample_rows, split_rows, whole_lines
from paircore.io.read.formats.csv_layout import CsvLayout, known_layout, layout_by_content
from paircore.io.read.formats.fasttext_rows import is_fasttext, read_fasttext_rows
from paircore.io.read.formats.text_files import read_marked_lines
from paircore.io.read.header import check_repeats
from paircore.io.rows import Row, clean_text, unique_names

_HEAD_LINES, _HEAD_CHARACTERS = 500, 1_000_000
"""How much of a file shows its layout."""
_FENCES = ("```", "```csv", "```tsv", "```txt", "```text")
"""Around a table that was pasted from Markdown."""


def read_csv_rows(
    path: Path, encoding: str | None, known_keys: set[str], separator: str, *, is_plain_text: bool = False
) -> Iterator[Row]:
    """`separator` is the one that the file's name suggests. `is_plain_text` if it may be no table at all."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    rest = read_marked_lines(path, encoding, MAX_ROW_CHARACTERS)
    head = _head(rest)
    lines = chain(head, rest)
    layout = known_layout(head, known_keys, separator)
    if not layout and separator == "\t" and is_fasttext(head):
        yield from read_fasttext_rows(lines)
        return
    layout = layout or layout_by_content(head, separator, is_plain_text=is_plain_text)
    if is_plain_text and layout.width == 1 and not layout.has_header:
        rows = whole_lines(lines)
    else:
        sample = [cells for _, cells in sample_rows(head[layout.start :], layout.separator)]
        below = islice(lines, layout.start, None)
        rows = split_rows(path, below, layout.separator, layout.start + 1, layout.width, sample)
    yield from _named_rows(path, rows, layout, known_keys)


def _head(lines: Iterator[str]) -> list[str]:
    head: list[str] = []
    size = 0
    while len(head) < _HEAD_LINES and size < _HEAD_CHARACTERS and (line := next(lines, None)) is not None:
        head.append(line)
        size += len(line)
    return head


def _named_rows(
    path: Path, rows: Iterator[SplitRow], layout: CsvLayout, known_keys: set[str]
) -> Iterator[Row]:
    header_line, header_cells, fault = next(rows) if layout.has_header else (1, [""] * layout.width, None)
    if fault:
        raise DataError(fault)
    names = [clean_text(unguard(cell)) for cell in header_cells]
    where = f"{path}, line {header_line}"
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{where}: over the limit of {MAX_COLUMNS:,} columns. Put each row on its own line.")
    check_repeats(zip(names), known_keys, where)
    # A separator at the end of each line makes no column.
    width = max((place for place, name in enumerate(names, 1) if name), default=len(names))
    names = unique_names(names)
    expected = f"the header on line {header_line} has" if layout.has_header else "the other rows have"

    for line, cells, fault in rows:
        if fault:
            yield malformed(line, fault)
        elif not _is_data(cells, header_cells):
            continue
        elif any(map(clean_text, cells[len(names) :])):
            yield malformed(
                line,
                f"{path}, line {line}: the row has {len(cells)} cells but {expected} {len(names)}. "
                f"Does a cell hold a {layout.separator!r}? {QUOTING_FIX}",
            )
        else:
            pairs = enumerate(zip_longest(names, cells[: len(names)], fillvalue=""))
            yield Row(line, {name: unguard(cell) for place, (name, cell) in pairs if cell or place < width})


def _is_data(cells: list[str], header: list[str]) -> bool:
    if len(cells) == 1 and cells[0] in _FENCES:
        return False
    if len(header) == 1:  # A quoted blank is how a lone column spells a row with no text.
        return cells == [""] or any(map(clean_text, cells))
    # The header comes again in files that were joined end to end.
    return cells != header and any(map(clean_text, cells))
