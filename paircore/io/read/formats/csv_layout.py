"""Where the table of a text file starts, what separates its cells, and whether it has a header."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean

from paircore.io.columns.cell_kinds import is_code
from paircore.io.limits import MAX_LINES_ABOVE_HEADER
from paircore.io.read.formats.csv_cells import sample_rows
from paircore.io.read.header import is_header, known_name_counts
from paircore.io.rows import name_key

_SEPARATORS = ("\t", ",", ";", "|", "，")
_MAX_LINES_ABOVE_LONE_NAME = 3
_MAX_LABEL_CHARACTERS = 60
_NEARLY_ALL, _SOME = 0.8, 0.2


@dataclass(frozen=True, slots=True)
class CsvLayout:
    """How the lines of a text file make a table."""

    start: int
    """The index of the header's line, or of the first row's."""
    separator: str
    width: int
    has_header: bool


def known_layout(head: Sequence[str], known_keys: set[str], usual: str) -> CsvLayout | None:
    """That of the line with the most known names, if any has one."""
    best_rank, best = (0, 0, 0), None
    for separator in dict.fromkeys([usual, *_SEPARATORS]):
        rows = [_line_cells(line, separator) for line in head[: MAX_LINES_ABOVE_HEADER + 1]]
        keys = [[key for cell in cells if (key := name_key(cell)).strip(",;|")] for cells in rows]
        for index, hits in enumerate(known_name_counts(keys, known_keys, _MAX_LINES_ABOVE_LONE_NAME)):
            rank = (hits, -index, len(keys[index]))
            # Prose has commas, and such words between them.
            may_be_prose = hits < len(keys[index]) and separator != usual
            if hits and rank > best_rank and (not may_be_prose or _has_rows(head[index:], separator, hits)):
                best_rank, best = rank, CsvLayout(index, separator, len(rows[index]), True)
    if best and best_rank[0] == 1 and _known_word_is_a_label(head[best.start :], best.separator, known_keys):
        return None
    return best


def _line_cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), [])
    return []


def _has_rows(head: Sequence[str], separator: str, hits: int) -> bool:
    first, *below = (cells for _, cells in sample_rows(head, separator) if any(cells))
    fitting = sum(len(cells) == len(first) or (hits > 1 and len(cells) > 1) for cells in below)
    return 2 * fitting >= len(below)


def _known_word_is_a_label(head: Sequence[str], separator: str, known_keys: set[str]) -> bool:
    first, *below = (cells for _, cells in sample_rows(head, separator))
    rows = [cells for cells in below if min(len(cells), len(first)) > 1 and cells != first]
    return any(
        name_key(word) in known_keys and word in column and _holds_labels_or_codes([word, *column])
        for word, *column in zip(first, *rows, strict=False)
    )


def layout_by_content(head: Sequence[str], usual: str, *, is_plain_text: bool) -> CsvLayout:
    """For a file in which no name is known. `is_plain_text` if its name promises no table."""
    samples = {
        separator: [(index, cells) for index, cells in sample_rows(head, separator) if _is_filled(cells)]
        for separator in dict.fromkeys(["\t", usual, *_SEPARATORS])
    }
    # Where the decimal mark is a comma, Excel's CSV has semicolons.
    expected = (",", ";") if usual == "," else (usual,)
    for separator in sorted(samples, key=lambda each: (each != "\t", -_evenness(samples[each]))):
        sample = samples[separator]
        if (
            width := _width([cells for _, cells in sample], separator, is_expected=separator in expected)
        ) > 1:
            return _table_layout(head, sample, separator, width)
    sample = samples["\t"]
    # A title can't be told from a text, so only a name shows that the lines above it are no rows.
    for place, (index, cells) in enumerate(sample[: _MAX_LINES_ABOVE_LONE_NAME + 1]):
        below = [row for _, row in sample[place + 1 :]]
        may_be_header = place == 0 or not head[index - 1].strip()
        if may_be_header and is_header(cells[:1], below, by_name_only=is_plain_text or place > 0):
            return CsvLayout(index, "\t", 1, True)
    return CsvLayout(0, "\t", 1, False)


def _evenness(sample: list[tuple[int, list[str]]]) -> float:
    """The share of the rows that have the commonest number of cells, other than 1."""
    counts = Counter(len(cells) for _, cells in sample if len(cells) > 1)
    return max(counts.values()) / len(sample) if counts else 0.0


def _is_filled(cells: list[str]) -> bool:
    return any(cell.strip(",;|") for cell in cells) and not cells[0].startswith("```")


def _width(rows: list[list[str]], separator: str, *, is_expected: bool) -> int:
    """The number of columns, which is 1 if the separator is only punctuation in the texts."""
    first = next((place for place, cells in enumerate(rows) if len(cells) > 1), len(rows))
    rows, above = rows[first:], first
    if not rows or above > min(MAX_LINES_ABOVE_HEADER, max(len(rows), _MAX_LINES_ABOVE_LONE_NAME)):
        return 1
    counts = Counter(map(len, rows))
    if separator == "\t":  # A row with no label may lack its tab.
        return max(
            (width for width, count in counts.items() if count >= _SOME * (len(rows) + above)), default=1
        )
    width, count = counts.most_common(1)[0]
    full = [cells for cells in rows if len(cells) == width]
    if width == 1 or len(full) <= above / 2:
        return 1
    if count >= _NEARLY_ALL * len(rows):
        has_short_column = any(map(_holds_labels_or_codes, zip(*full, strict=True)))
        return width if has_short_column or (is_expected and not above) or is_header(full[0], full[1:]) else 1
    # Its wider rows are then reported, and not silently cut.
    if is_expected and is_header(rows[0], rows[1:], by_name_only=True):
        return len(rows[0])
    ends = ([cells[end] for cells in rows] for end in (0, -1))
    return min(counts) if any(map(_holds_labels_or_codes, ends)) else 1


def _holds_labels_or_codes(column: Sequence[str]) -> bool:
    cells = [cell for cell in column[1:] if cell]
    sentences = sum(len(cell) > _MAX_LABEL_CHARACTERS or cell[-1] in "。.!?！？" for cell in cells)
    if sentences >= _SOME * len(cells):
        return False
    return all(map(is_code, cells)) or len(set(cells)) <= _NEARLY_ALL * len(cells)


def _table_layout(
    head: Sequence[str], sample: list[tuple[int, list[str]]], separator: str, width: int
) -> CsvLayout:
    rows = [cells for _, cells in sample]
    usual_count = mean(sum(map(bool, cells)) for cells in rows)
    # A spreadsheet pads a title with separators.
    full = (
        place
        for place, cells in enumerate(rows[: MAX_LINES_ABOVE_HEADER + 1])
        if len(cells) >= width and sum(map(bool, cells)) > max(1, usual_count / 2)
    )
    first = next(full, 0)
    below_gaps = [
        place
        for place in range(first + 1, min(len(rows), first + _MAX_LINES_ABOVE_LONE_NAME + 1))
        if len(rows[place]) >= width and not head[sample[place][0] - 1].strip(f"{separator}\r\n ")
    ]
    for place in below_gaps:
        if is_header(rows[place], rows[place + 1 :], by_name_only=True):
            return CsvLayout(sample[place][0], separator, len(rows[place]), True)
    if is_header(rows[first], rows[first + 1 :]):
        return CsvLayout(sample[first][0], separator, len(rows[first]), True)
    lengths = [sum(len(cells[column]) for cells in rows if len(cells) >= width) for column in range(width)]
    start = sample[first][0]
    is_set_apart = start > 0 and not head[start - 1].strip(f"{separator}\r\n ")
    # Where the text comes first, a line with nothing else may be a row with no label.
    is_note = rows[0][0].startswith(("#", "sep="))
    is_no_row = is_set_apart or is_note or lengths[0] < max(lengths)
    has_title = is_no_row and not any(any(row[1:]) for row in rows[:first])
    return CsvLayout(start if has_title else 0, separator, width, False)
