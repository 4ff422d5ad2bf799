"""A header in CSV or a sheet: whether a first row is one, how many rows it takes, and the columns' names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import median

from paircore.errors import DataError
from paircore.io.columns.cell_kinds import is_code, is_date, is_number, shape, word_count
from paircore.io.columns.header import UNNAMED, NamePaths
from paircore.io.columns.known_names import ID_ROLES, TEXT_ROLES, role_of
from paircore.io.labels.cells import PATH_SEPARATOR
from paircore.io.labels.marks import is_mark
from paircore.io.rows import Row, clean_text, name_key, unique_names

_MAX_NAME_CHARACTERS = 60
_MAX_NAME_WORDS = 3
_MIN_ROWS_TO_COMPARE = 3
_RARE = 0.25
# What names of columns end in, and texts and labels seldom do.
_USUAL_NAME = re.compile(
    r"(?:[a-z]+[ _.-])?(?:id|no\.?|key|name|texts?|body|message|comments?|reviews?|query|question|utterance"
    r"|tweet|description|summary|headline|document|claims?|input|title|abstract|content|kind|type|topic|tags?"
    r"|labels?|class|category|intent|sentiment|target|date|terms?|(?:key)?words?|phrases?)"
    r"|titel|bezeichnung|beschreibung|zusammenfassung|inhalt|kategorie|タイトル|テキスト|本文|概要|カテゴリー?|ラベル"
    r"|\w{0,4}(?:序号|编号|名称|类别|类型|分类|标签|分支|领域|主题|内容|文本|描述|简介|摘要|标题|评论|备注|日期|词条|关键词)",
    re.IGNORECASE,
)
MAX_HEADER_ROWS = 5
ROWS_COMPARED = 30

_LONGEST_NAME = 80
_REPEAT_COUNT = re.compile(r" \(\d+\)$")


def known_name_counts(
    rows: Iterable[Sequence[str]], known_keys: set[str], most_above_lone: int
) -> Iterator[int]:
    """For each row, given as the keys of its filled cells, the known names that speak for it as the header.

    One known word below a row as wide is more likely a label or a text, such as "title". Alone in its row,
    it counts below as many as `most_above_lone` filled rows.
    """
    widest = filled = 0
    for keys in rows:
        hits = len(known_keys.intersection(keys))
        is_lone = hits == len(keys) and filled <= most_above_lone
        yield hits if hits > 1 or is_lone or len(keys) > widest else 0
        widest, filled = max(widest, len(keys)), filled + bool(keys)


def is_header(first: Sequence[str], below: Sequence[Sequence[str]], *, by_name_only: bool = False) -> bool:
    """In doubt it is data: a header that is read as a row shows, and a row that is lost does not.

    With `by_name_only`, it is not enough that the row is shorter than the others.
    """
    below = [cells for cells in below if cells != first]
    columns = [
        (cell, [cells[column] for cells in below if column < len(cells) and cells[column]])
        for column, cell in enumerate(first)
        if cell
    ]
    names = [name for name, _ in columns]
    if len(names) > 1 and names == [str(number) for number in range(len(names))]:  # As pandas numbers them.
        return True
    if len(names) > 1 and any(_heads_labels(name, cells) for name, cells in columns):
        return not any(_continues(name, cells) for name, cells in columns)
    if any(len(name) > _MAX_NAME_CHARACTERS or name.endswith("。") for name in names):
        return False
    signs_of_data = sum(_continues(name, cells) for name, cells in columns)
    signs_of_header = sum(_heads_codes(name, cells) for name, cells in columns)
    if signs_of_data:
        return signs_of_header >= signs_of_data
    usual_names = [name for name in names if _USUAL_NAME.fullmatch(name)]
    if signs_of_header or len(usual_names) == len(names):
        return True
    if by_name_only:
        return len(usual_names) > 1
    text_name, texts = max(columns, key=lambda column: sum(map(len, column[1])))
    if text_name in usual_names or len(usual_names) > 1:
        return True
    if len(texts) < _MIN_ROWS_TO_COMPARE or len(text_name.split()) > _MAX_NAME_WORDS:
        return False
    lengths = sorted(map(len, texts))
    if any(_is_closed_set(cells) for _, cells in columns):
        # Its label would be the only one of its kind.
        return len(text_name) <= lengths[len(lengths) // 10] and len(text_name) < median(lengths)
    return len(text_name) < lengths[0] and 2 * len(text_name) <= median(lengths)


def _continues(name: str, cells: list[str]) -> bool:
    """Whether the cell is one more value of the column."""
    if is_code(name):
        return any(shape(cell) == shape(name) for cell in cells)
    return name in cells


def _heads_codes(name: str, cells: list[str]) -> bool:
    return bool(cells) and not any(map(str.isdigit, name)) and all(map(is_code, cells))


def _heads_labels(name: str, cells: list[str]) -> bool:
    """As does a form's question: a phrase above far shorter values that repeat."""
    values = set(cells)
    if len(values) < 2 or not _is_closed_set(cells) or word_count(name) <= _MAX_NAME_WORDS:
        return False
    # A row's own cell may join several of them.
    return all(2 * len(value) < len(name) and value not in name for value in values)


def _is_closed_set(cells: list[str]) -> bool:
    """Few values come only once, so a new one is unlikely."""
    singles = sum(count == 1 for count in Counter(cells).values())
    return bool(cells) and singles <= _RARE * len(cells)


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
    repeated = {name for name, count in counts.items() if count > 1 and not role_of(name)}
    return [PATH_SEPARATOR.join(path[-2:] if path[-1] in repeated else path[-1:]) for path in paths]


def check_repeats(paths: Iterable[tuple[str, ...]], known_keys: set[str], place: str) -> None:
    """Two columns may have the same name and headings only if neither would be read by that name."""
    for (*_, name), count in Counter(paths).items():
        if count > 1 and name_key(name) in known_keys:
            raise DataError(f"{place}: two columns are named {name!r}. Rename one.")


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
        if cell and role_of(name) in (*TEXT_ROLES, *ID_ROLES) and not role_of(cell):
            return False
    paths = column_paths(header_cells(rows, depth))
    names = [path[-1] for path in paths]
    # A cell that was merged down may be saved in each of its rows.
    cells = ["" if cell == name else cell for cell, name in zip(_names_in(rows, depth), names, strict=True)]
    has_plain_column = splits_heading = is_under_heading = False
    for place, (name, cell) in enumerate(zip(names, cells, strict=True)):
        below = [row[place] for row in body]
        # A blank below a column's own name is that name merged down, and no part of the heading to its left.
        is_further_part = (
            place > 0 and above[place] in ("", above[place - 1]) and name in ("", *paths[place - 1])
        )
        if not is_further_part:
            is_under_heading = bool(above[place] and cell)
        if not cell:
            has_plain_column |= bool(name) and any(below)
            continue
        if len(cell) > _LONGEST_NAME:
            return False
        splits_heading |= is_under_heading and is_further_part
    are_numbers = all(map(is_number, filter(None, cells)))
    return splits_heading and (has_plain_column or any(map(role_of, cells))) and not are_numbers
