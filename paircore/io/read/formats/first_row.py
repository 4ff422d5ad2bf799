"""Whether a first row in which no name is known is a header or data."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from paircore.io.columns.cell_kinds import word_count

_MAX_CODE_CHARACTERS = 40
_WORDS = re.compile(r"[^\W\d](?:[^\W\d]|[ -])*")
_DIGITS = re.compile(r"\d+")
_CODE = re.compile(r"[!-~]*\d[!-~]*(?: [!-~]*\d[!-~]*)?")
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


def shape(cell: str) -> str:
    """`CN123A` and `US45B` have the same shape, and so have any two plain phrases."""
    return _DIGITS.sub("9", _WORDS.sub("a", cell))


def is_code(cell: str) -> bool:
    """A number, a date or an id."""
    return len(cell) <= _MAX_CODE_CHARACTERS and bool(_CODE.fullmatch(cell))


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
