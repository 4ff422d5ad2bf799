"""Labels as one column for each, with a mark in the rows that it fits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any

from paircore.errors import DataError
from paircore.io.columns.header import DASH, Header, mostly
from paircore.io.columns.known_names import DATABASE_FLAG, NOT_A_LABEL, OTHER_HEADING, QUESTION
from paircore.io.labels.cells import PATH_SEPARATOR, ExactLabel, ListedLabel
from paircore.io.labels.spelling import is_missing
from paircore.io.rows import PREFIX, cell_text, name_key

TICKS = frozenset({"✓", "✔", "√", "☑", "✅", "✔\ufe0f", "☑\ufe0f"})

_YES_WORDS = frozenset({"true", "yes", "y", "是", "wahr", "ja", "はい"})
_NO_WORDS = frozenset({"false", "no", "n", "否", "falsch", "nein", "いいえ"})
_WORDS = _YES_WORDS | _NO_WORDS
_YES = TICKS | _YES_WORDS | {"x", "●", "○", "〇", "◯", "◎"}
_NO = _NO_WORDS | {"×", "✕", "✗", "✘", "☐", "❌"}
_MISSING = frozenset({"", DASH, "nan", "na", "n/a", "#n/a", "null", "none"})
_UNNAMED = re.compile(r"column\d+|unnamed:\d+|")
_NUMBER = re.compile(r"\d+([.,]\d+)?(e[+-]?\d+)?")
_MOST_DISTINCT_MARKS = 100


def find_mark_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """Those under headings, or else the longest run of neighbours, if two or more of them are in use."""
    counts = {
        name: marks
        for name, key in header.keys.items()
        if name not in taken and not _is_reserved(key) and (marks := count_marks(header, name)) is not None
    }

    def in_use(run: Iterable[str]) -> int:
        return sum(0 < counts[name][True] < len(header.rows) for name in run)

    facts = {name for name in counts if _is_fact(header, name)}
    questions = {name for name in counts if QUESTION.fullmatch(name)}
    # Whoever ticks some columns and writes yes or no in others means something else by those.
    worded = {name for name in counts if counts[name][False] and are_words(header, [name])}
    for flags in (facts | questions | worded, facts | questions, facts):
        names = [name for name in header.names if name not in flags]
        runs = [list(run) for fits, run in groupby(names, counts.__contains__) if fits]
        headed = [name for run in runs for name in run if header.headings(name)]
        best = headed if in_use(headed) > 1 else max(reversed(runs), key=in_use, default=[])
        if in_use(best) > 1:
            # A column that says yes throughout is a flag such as "checked".
            return [name for name in best if counts[name] and counts[name][True] < len(header.rows)]
    return []


def mark_labels(header: Header, names: Sequence[str]) -> dict[str, str]:
    """The label of each column, under its headings. A heading over them all is no parent."""
    paths = [header.paths.get(name, (name,)) for name in names]
    while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    labels = map(PATH_SEPARATOR.join, paths)
    # A column's name is one label, even if it is `None` or has a separator.
    return {
        name: ExactLabel(label) if is_missing(label) else ListedLabel(label)
        for name, label in zip(names, labels, strict=True)
    }


def are_words(header: Header, names: Sequence[str]) -> bool:
    """Whether the columns say yes and no in words, as a database would."""
    return all(mostly(lambda text: text.casefold() in _WORDS, header.sample(name), 0.5) for name in names)


def are_ticks(header: Header, names: Sequence[str]) -> bool:
    """Whether the columns have ticks or blanks, as only a person would leave them."""
    texts = [text for name in names for text in header.sample(name)]
    return not TICKS.isdisjoint(texts) or all(_mark(text, x_is_no=False) is not False for text in texts)


def is_mark(text: str) -> bool:
    return _mark(text, x_is_no=False) is not None


def is_yes(text: str) -> bool:
    return _mark(text, x_is_no=False) is True


def count_marks(header: Header, name: str) -> Counter[bool | None] | None:
    """How often the column says yes, no and something else, or `None` if it is no column of marks.

    A few typos are left for their rows to report, since giving the column up would lose a label unseen.
    """
    texts = Counter(text for text in header.filled(name) if text.casefold() not in _MISSING)
    if len(texts) > _MOST_DISTINCT_MARKS:
        return None
    x_is_no = not TICKS.isdisjoint(texts)
    marks: Counter[bool | None] = Counter()
    other_numbers = 0
    for text, count in texts.items():
        marks[mark := _mark(text, x_is_no)] += count
        other_numbers += count * (mark is None and bool(_NUMBER.fullmatch(text)))
    # One other number may be the column's total. More make it a column of counts.
    return marks if other_numbers < 2 and 2 * marks[None] <= marks.total() else None


def x_means_no(header: Header, names: Sequence[str]) -> bool:
    """It does where a column has both crosses and ticks."""
    used = ({text.casefold() for text in header.filled(name)} for name in names)
    return any("x" in marks and not TICKS.isdisjoint(marks) for marks in used)


def marked_labels(cells: dict[str, Any], names: Sequence[str], *, x_is_no: bool) -> tuple[str, ...] | None:
    """A row with no mark is unlabelled. Only a no in every column says that none of the labels fits."""
    marks = {}
    for name in names:
        if (text := cell_text(cells.get(name))).casefold() not in _MISSING:
            marks[name] = _mark(text, x_is_no)
            if marks[name] is None:
                raise DataError(
                    f"the column {name!r} stands for a label, but holds {text[:40]!r}. Write 1 or 0 or leave "
                    "it blank, or name the label columns with --label-col A,B,C."
                )
    labels = tuple(name for name, mark in marks.items() if mark)
    return labels if labels or len(marks) == len(names) else None


def _mark(text: str, x_is_no: bool) -> bool | None:
    text = unicodedata.normalize("NFKC", text[:40]).casefold()
    if _NUMBER.fullmatch(text):
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    return False if text in _NO or (text == "x" and x_is_no) else True if text in _YES else None


def _is_fact(header: Header, name: str) -> bool:
    """Such as whether a patent is in force."""
    is_under_facts = any(OTHER_HEADING.fullmatch(name_key(heading)) for heading in header.headings(name))
    return is_under_facts or bool(DATABASE_FLAG.fullmatch(header.keys[name]))


def _is_reserved(key: str) -> bool:
    return bool(key.startswith(name_key(PREFIX)) or NOT_A_LABEL.fullmatch(key) or _UNNAMED.fullmatch(key))
