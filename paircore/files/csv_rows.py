"""Rows of CSV and TSV, whatever the separator and whatever stands above the header."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path

from paircore.errors import DataError
from paircore.files.formula_guard import unguard
from paircore.files.limits import MAX_COLUMNS, MAX_LINES_ABOVE_HEADER, MAX_ROW_CHARACTERS
from paircore.files.malformed import malformed
from paircore.files.rows import Row, clean_text, name_key, unique_names
from paircore.files.text_files import GarbledLine, read_marked_lines

_QUOTING_FIX = 'Put the whole cell in quotes, and double each quote inside it ("").'


def read_csv_rows(path: Path, encoding: str | None, known_keys: set[str], separator: str) -> Iterator[Row]:
    """`separator` is the one to assume where the header shows no other."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = read_marked_lines(path, encoding, MAX_ROW_CHARACTERS)
    head = list(islice(lines, MAX_LINES_ABOVE_HEADER + 1))
    skipped, separator = _find_header(head, known_keys, separator)
    rows = _split(path, chain(head[skipped:], lines), separator, skipped)
    header_line, header_cells, fault = next(rows, (0, [], None))
    if fault:
        raise DataError(fault)
    names = [clean_text(unguard(cell)) for cell in header_cells]
    _check_header(names, known_keys, f"{path}, line {header_line}")
    # A separator at the end of each line makes no column.
    width = max((place for place, name in enumerate(names, 1) if name), default=0)
    names = unique_names(names)

    for line, cells, fault in rows:
        if fault:
            yield malformed(line, fault)
        elif not _is_data(cells, header_cells):
            continue
        elif any(map(clean_text, cells[len(names) :])):
            yield malformed(
                line,
                f"{path}, line {line}: the row has {len(cells)} cells but the header on line {header_line} "
                f"has {len(names)}. Does a cell hold a {separator!r}? {_QUOTING_FIX}",
            )
        else:
            pairs = enumerate(zip_longest(names, cells[: len(names)], fillvalue=""))
            yield Row(line, {name: unguard(cell) for place, (name, cell) in pairs if cell or place < width})


def _is_data(cells: list[str], header: list[str]) -> bool:
    if cells == ["```"]:  # The end of a table pasted from Markdown.
        return False
    if len(header) == 1:  # A quoted blank is how a lone column spells a row with no text.
        return cells == [""] or any(map(clean_text, cells))
    # The header comes again in files that were joined end to end.
    return cells != header and any(map(clean_text, cells))


def _check_header(names: list[str], known_keys: set[str], place: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise DataError(f"{place}: over the limit of {MAX_COLUMNS:,} columns. Put each row on its own line.")
    for name, count in Counter(names).items():
        if count > 1 and name_key(name) in known_keys:
            raise DataError(f"{place}: two columns are named {name!r}. Rename one.")


def _split(
    path: Path, lines: Iterator[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str], str | None]]:
    """Each row's first line, its cells, and what is wrong with it."""
    taken: list[str] = []
    put_back: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (text := put_back.popleft() if put_back else next(lines, None)) is not None:
            taken.append(text)
            yield text

    line = skipped + 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield (
                    line,
                    cells,
                    next((each.reason for each in taken if isinstance(each, GarbledLine)), None),
                )
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            cause = f"a quote is unclosed or closed too early ({error})"
        yield line, [], f"{path}, line {line}: {cause}. {_QUOTING_FIX}"
        # An unclosed quote swallows the rows below it.
        put_back.extendleft(reversed(taken[1:]))
        line += 1
        taken.clear()


def _find_header(head: list[str], known_keys: set[str], usual: str) -> tuple[int, str]:
    """The index and separator of the line with the most known names, or else of the first with any text."""
    best_rank, best = (-1, 0, 0), (len(head), usual)
    for separator in dict.fromkeys([usual, ",", "\t", ";", "|", "，"]):
        widest = 0
        for index, line in enumerate(head):
            keys = _name_keys(line, separator)
            hits = len(known_keys.intersection(keys))
            # One known word below a line as wide is more likely a label such as "title" than a header.
            plausible = hits > 1 or hits == len(keys) or len(keys) > widest
            rank = (hits, -index, len(keys))
            if keys and plausible and rank > best_rank:
                best_rank, best = rank, (index, separator)
            widest = max(widest, len(keys))
    return best


def _name_keys(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line[:20_000]], delimiter=separator, skipinitialspace=True), [])
        return [key for cell in cells if (key := name_key(cell)).strip(",;|")]
    return []
