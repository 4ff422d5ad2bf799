"""The labels in a cell."""

from collections.abc import Collection
from typing import Any

from paircore.errors import DataError
from paircore.files.rows import cell_list, cell_text

_FULL_WIDTH = {";": "；", ",": "，", "|": "｜"}
_RARE_IN_NAMES = (";", "；", "|", "\n")
_COMMON_IN_NAMES = (",", "，", "、", "/", "+", " ")


def parse_labels(cell: Any, separator: str | None = None) -> tuple[str, ...] | None:
    """`None` for a blank cell, which is unlabelled; `()` for an empty list, which is "none fits"."""
    if (listed := cell_list(cell)) is not None:
        return tuple(dict.fromkeys(listed))
    text = cell_text(cell)
    if text.startswith(('["', "['", "[“", "[[", "[{")):
        raise DataError(f'{text[:60]!r} is not a well-formed list of labels. Write it as ["a", "b"].')
    labels = [text]
    if separator:
        # A Chinese keyboard types the full-width form.
        labels = _parts(text.replace(_FULL_WIDTH.get(separator, separator), separator), separator)
    return tuple(dict.fromkeys(filter(None, labels))) or None


def suspect_separator(label_ids: Collection[str]) -> str | None:
    """The separator by which two or more of the labels are evidently other labels joined, if there is one."""
    labels = set(label_ids)
    for separator in _RARE_IN_NAMES + _COMMON_IN_NAMES:
        enough = any if separator in _RARE_IN_NAMES else all
        split_labels = (parts for label in labels if len(parts := _parts(label, separator)) > 1)
        if sum(enough(part in labels for part in parts) for parts in split_labels) >= 2:
            return separator
    return None


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]
