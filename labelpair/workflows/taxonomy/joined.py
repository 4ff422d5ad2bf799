"""Telling a cell that joins several labels from a label whose name has a separator."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from paircore.errors import DataError
from paircore.io.labels.spelling import is_missing, label_key, may_be_missing, simplified, whole_number
from paircore.progress import Progress

MAX_PART_CHARACTERS = 200

LIST_MARKS = ";；|｜\n\t,，、"
RARE_IN_NAMES = frozenset(";；|｜\n\t")

_SEPARATOR = re.compile(
    "|".join(
        (
            rf"\s*[{LIST_MARKS}][\s{LIST_MARKS}]*(?:(?:and|&)\s+)?",
            r"\s+(?i:and)\s+",
            r"\s*(?:以及|[/／\\&＆和与與及])\s*",
            # Before a space, these two may end a name, such as C#.
            r"\s+[+＋#＃]\s*|[+＋#＃]",
            r"\s+",
        )
    )
)
_BRACKETS = re.compile(r"[\[({【](.+)[\])}】]", re.DOTALL)
_DECIMAL_COMMA = re.compile(r"(\d+),00?")
_LATIN_WORDS = re.compile(r"[A-Za-z]{2} +[A-Za-z]{2}")
_ASCII_FORM = str.maketrans("；｜，／＋＆＃", ";|,/+&#")
_LIST_SEPARATORS = (";", "|", "\n", "\t", ",", "、", "#")
_KEEP_WHOLE = "If it is one label, list it in --labels, or give --label-sep a character that no label has."


@dataclass(frozen=True)
class _Split:
    parts: tuple[str, ...]
    separators: frozenset[str]


def split_joined(
    cells: Collection[str], listed: Collection[str], known: Collection[str], progress: Progress
) -> dict[str, tuple[str, ...]]:
    """The parts of those cells that join several labels.

    The `known` labels stay whole. So do those `listed` as the items of a list, unless they join known ones.
    """
    declared = set(map(label_key, known))
    keys, splits, whole = set(declared), {}, []
    # Shortest first, so that a cell's parts are settled before it is.
    for cell in sorted(cells, key=lambda cell: (len(cell), cell)):
        if (key := label_key(cell)) in declared or is_missing(cell):
            continue
        if not may_be_missing(cell) and (split := _into_labels(cell, declared if cell in listed else keys)):
            splits[cell] = split
        elif number := _DECIMAL_COMMA.fullmatch(cell):
            splits[cell] = _Split((number[1],), frozenset())
        else:
            keys.add(key)
            whole.append(cell)
    _check_spaces(splits, whole, declared)
    in_use = {separator for split in splits.values() for separator in split.separators}
    further = _with_new_labels([cell for cell in whole if cell not in listed], keys, in_use, progress)
    if joined := [cell for cell, split in splits.items() if len(split.parts) > 1]:
        parts = " and ".join(map(repr, splits[joined[0]].parts))
        progress.note(
            f"Cells that join several labels have them all: {joined[0]!r} is {parts}. "
            "--label-sep makes one character the only separator."
        )
    return further | {
        cell: tuple(each for part in split.parts for each in further.get(part, (part,)))
        for cell, split in splits.items()
    }


def warn_of_other_separators(cells: Iterable[str], known: Collection[str], progress: Progress) -> None:
    """For when the user has named the separator, and some cell has another."""
    declared = set(map(label_key, known))
    new = {cell: key for cell in cells if (key := label_key(cell)) not in declared}
    keys = declared.union(new.values())
    for cell in new:
        if (split := _into_labels(cell, keys)) and not split.separators.isdisjoint(_LIST_SEPARATORS):
            progress.warn(f"{cell!r} counts as one label, since its separator is not that of --label-sep.")
            return


def joined_parts(name: str, keys: Collection[str]) -> tuple[str, ...]:
    """The labels that a name joins, given their `label_key`s, or nothing if that is in doubt."""
    split = _into_labels(name, keys)
    return () if not split or (split.separators == {" "} and _LATIN_WORDS.search(name)) else split.parts


def rejoined(parts: tuple[str, ...], whole: dict[tuple[str, ...], str]) -> tuple[str, ...]:
    """With the labels put together again that a separator in their own name has cut up."""
    longest, labels, at = max(map(len, whole)), [], 0
    while at < len(parts):
        size = next((size for size in range(longest, 1, -1) if parts[at : at + size] in whole), 1)
        labels.append(whole.get(parts[at : at + size], parts[at]))
        at += size
    return tuple(labels)


def _into_labels(cell: str, keys: Collection[str]) -> _Split | None:
    """The fewest labels that make up the cell, if any do."""
    text = (inner[1] if (inner := _BRACKETS.fullmatch(cell)) else cell).strip(LIST_MARKS + " ").lstrip("#")
    gaps = list(_SEPARATOR.finditer(text))
    if not gaps:
        is_stray = cell.strip(LIST_MARKS + " ") == text != cell and label_key(text) in keys
        return _Split((text,), frozenset()) if is_stray else None
    starts, ends = [0, *(gap.end() for gap in gaps)], [*(gap.start() for gap in gaps), len(text)]
    plain = folded if len(folded := simplified(text)) == len(text) else text
    # For each place that labels reach: how many it takes, and where the last of them starts.
    reached = {0: (0, 0)}
    for first, start in enumerate(starts):
        for last in range(first, len(ends)) if first in reached else ():
            if ends[last] - start > MAX_PART_CHARACTERS:
                break
            part = whole_number(plain[start : ends[last]].strip("'\""))
            if ends[last] - start < len(cell) and (part in keys or (part and is_missing(part))):
                step = (reached[first][0] + 1, first)
                reached[last + 1] = min(step, reached.get(last + 1, step))
    if (place := len(ends)) not in reached:
        return None
    parts, separators = [], set()
    while place:
        first = reached[place][1]
        parts.append(text[starts[first] : ends[place - 1]].strip("'\""))
        separators |= {_kind(gaps[first - 1][0])} if first else set()
        place = first
    # Words such as `null` are blanks in a list, but not in "null pointer".
    if " " in separators and any(is_missing(part) and part not in keys for part in parts):
        return None
    return _Split(tuple(reversed(parts)), frozenset(separators))


def _kind(gap: str) -> str:
    gap = gap.translate(_ASCII_FORM)
    return next((mark for mark in _LIST_SEPARATORS if mark in gap), gap.strip().lower() or " ")


def _check_spaces(splits: dict[str, _Split], whole: Collection[str], declared: Collection[str]) -> None:
    """Where names have several words, "music video" may be one beside "music" and "video"."""
    if name := next(filter(_LATIN_WORDS.search, whole), None):
        for cell, split in splits.items():
            is_declared = all(label_key(part) in declared for part in split.parts)
            if split.separators == {" "} and _LATIN_WORDS.search(cell) and not is_declared:
                raise DataError(
                    f"{cell!r} may be several labels, or one with a space in its name, like {name!r}. If it "
                    f'is several, join them with ";" or add --label-sep " ". {_KEEP_WHOLE}'
                )


def _with_new_labels(
    cells: Collection[str], keys: Collection[str], in_use: Collection[str], progress: Progress
) -> dict[str, tuple[str, ...]]:
    """The parts of the cells that join a label which is never alone. Other cells must show the separator."""
    marks = [mark for mark in _LIST_SEPARATORS if mark in in_use or mark in RARE_IN_NAMES]
    cut = {cell: parts for cell in cells if len(parts := _cut(cell, marks)) > 1}
    cells_with = Counter(part for parts in cut.values() for part in set(parts))
    splits, ambiguous = {}, []
    for cell in cells:
        if parts := cut.get(cell, ()):
            separator = next(mark for mark in marks if mark in cell.translate(_ASCII_FORM))
            has_label = any(label_key(part) in keys for part in parts)
            if separator in in_use and (has_label or separator in RARE_IN_NAMES):
                splits[cell] = parts
            elif has_label or all(cells_with[part] > 1 for part in parts):
                raise DataError(_ambiguity(cell, separator, keys))
            elif separator in RARE_IN_NAMES:
                ambiguous.append((cell, separator))
            continue
        for separator in (",", "、", "#", *sorted({"/", "+", "&"}.intersection(in_use))):
            if len(parts := _cut(cell, [separator])) > 1 and any(label_key(part) in keys for part in parts):
                if separator in in_use and not may_be_missing(cell):
                    raise DataError(_ambiguity(cell, separator, keys))
                ambiguous.append((cell, separator))
    if new := [
        (part, cell) for cell, parts in splits.items() for part in parts if label_key(part) not in keys
    ]:
        progress.warn(
            f"{new[0][0]!r} is never alone in a cell, but counts as a label in {new[0][1]!r}. {_KEEP_WHOLE}"
        )
    if ambiguous:
        cell, separator = ambiguous[0]
        progress.warn(f"{cell[:80]!r} counts as one label. If it is several, add {_option(separator)}.")
    return splits


def _cut(cell: str, marks: Collection[str]) -> tuple[str, ...]:
    plain = cell.translate(_ASCII_FORM)
    parts = (cell[part.start() : part.end()].strip() for part in re.finditer(f"[^{''.join(marks)}]+", plain))
    return tuple(filter(None, parts))


def _ambiguity(cell: str, separator: str, keys: Collection[str]) -> str:
    new = next((part for part in _cut(cell, [separator]) if label_key(part) not in keys), cell)
    return (
        f"The label cell {cell[:80]!r} seems to hold several labels joined by {separator!r}, but "
        f"{new[:80]!r} is never a label by itself. If it is several, add {_option(separator)}. {_KEEP_WHOLE}"
    )


def _option(separator: str) -> str:
    if separator.isspace():
        return 'a ";" in place of each line break or tab, and --label-sep ";"'
    return f'--label-sep "{separator}"'
