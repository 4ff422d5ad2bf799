"""Labels as one column for each, with a mark in the rows that it fits."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from paircore.errors import DataError
from paircore.files.header import DASH, Header
from paircore.files.known_names import NOT_A_LABEL, PREFIX
from paircore.files.rows import cell_text, name_key

TICKS = frozenset({"✓", "✔", "√", "☑", "✅", "✔\ufe0f", "☑\ufe0f"})

_YES = TICKS | {"1", "1.0", "1,0", "true", "yes", "y", "是", "x", "●", "○"}
_NO = frozenset({"0", "0.0", "0,0", "false", "no", "n", "否", "×", "✗", "✘", "☐", "❌"})
_UNNAMED = re.compile(r"column\d+|unnamed:\d+|")
_NUMBER = re.compile(r"[\d.,]+")
# A few slips are reported with their rows, where giving up on the column would lose a label unseen.
_MOST_SLIPS, _MOST_SHARE_OF_SLIPS = 100, 0.25


def find_mark_columns(header: Header, taken: Collection[str | None]) -> list[str]:
    """The longest run of neighbouring columns that hold only marks, if two or more of them are in use."""
    counts = {
        name: marks
        for name, key in header.keys.items()
        if name not in taken and not _is_reserved(key) and (marks := count_marks(header, name)) is not None
    }

    def in_use(run: list[str]) -> int:
        return sum(0 < counts[name][True] < len(header.rows) for name in run)

    runs = [list(run) for fits, run in groupby(header.names, counts.__contains__) if fits]
    best = max(reversed(runs), key=in_use, default=[])
    # A column that says yes throughout is a flag such as "checked".
    labels = [name for name in best if counts[name] and counts[name][True] < len(header.rows)]
    return labels if in_use(best) > 1 else []


def count_marks(header: Header, name: str) -> Counter[bool] | None:
    """How often the column says yes and no, or `None` if it is no column of marks."""
    keys: Counter[str] = Counter()
    slips = 0
    for key in map(name_key, header.filled(name)):
        if key in _YES or key in _NO:
            keys[key] += 1
        elif _NUMBER.fullmatch(key) or (slips := slips + 1) > _MOST_SLIPS:
            return None
    if slips > _MOST_SHARE_OF_SLIPS * (slips + keys.total()):
        return None
    yes = _YES if TICKS.isdisjoint(keys) else _YES - {"x"}
    return Counter(key in yes for key in keys.elements())


def x_means_no(header: Header, names: Sequence[str]) -> bool:
    """It does where a column has both crosses and ticks."""
    used = ({name_key(text) for text in header.filled(name)} for name in names)
    return any("x" in marks and not TICKS.isdisjoint(marks) for marks in used)


def marked_labels(cells: dict[str, Any], names: Sequence[str], *, x_is_no: bool) -> tuple[str, ...] | None:
    """A row with no mark is unlabelled. Only a no in every column says that none of the labels fits."""
    labels, noes = [], 0
    for name in names:
        if (text := cell_text(cells.get(name))) in ("", DASH):
            continue
        if (key := name_key(text)) in _NO or (key == "x" and x_is_no):
            noes += 1
        elif key in _YES:
            labels.append(name)
        else:
            raise DataError(
                f"the column {name!r} stands for a label, but holds {text[:40]!r}. Write 1 or 0 or leave it "
                "blank, or name the label columns with --label-col A,B,C."
            )
    return tuple(labels) if labels or noes == len(names) else None


def _is_reserved(key: str) -> bool:
    return bool(key.startswith(name_key(PREFIX)) or NOT_A_LABEL.fullmatch(key) or _UNNAMED.fullmatch(key))
