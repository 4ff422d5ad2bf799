"""The labels in a cell, as far as the cell alone shows them."""

import json
from contextlib import suppress
from typing import Any

from paircore.errors import DataError
from paircore.io.labels.spelling import visible
from paircore.io.rows import cell_list, cell_text

PATH_SEPARATOR = "##"
"""Between a parent and its child."""

_FULL_WIDTH = {";": "；", ",": "，", "|": "｜"}


class ListedLabel(str):
    """An item of a list, so a separator in it is part of its name."""

    __slots__ = ()


class ExactLabel(str):
    """A label that a program gives, which is neither split nor respelled."""

    __slots__ = ()


def parse_labels(cell: Any, separator: str | None = None) -> tuple[str, ...] | None:
    """`None` for a blank cell, which is unlabelled; `()` for an empty list, which is "none fits"."""
    cell = _choices(visible(cell) if isinstance(cell, str) else cell)
    if (listed := cell_list(cell)) is not None:
        return tuple(dict.fromkeys(map(ListedLabel, filter(None, map(visible, listed)))))
    text = cell_text(cell)
    if text.startswith(('["', "['", "[“", "[[", "[{", '{"choices"')):
        raise DataError(f'{text[:60]!r} is not a well-formed list of labels. Write it as ["a", "b"].')
    labels = [text]
    if separator:
        # A Chinese keyboard types the full-width form.
        labels = text.replace(_FULL_WIDTH.get(separator, separator), separator).split(separator)
    return tuple(dict.fromkeys(filter(None, map(str.strip, labels)))) or None


def _choices(cell: Any) -> Any:
    """Label Studio exports several choices as `{"choices": ["a", "b"]}`, which pandas saves with `'`."""
    if isinstance(cell, str) and cell.startswith("{"):
        if cell.startswith("{'choices':") and cell.endswith("}"):
            return cell.removeprefix("{'choices':").removesuffix("}")
        with suppress(ValueError, RecursionError, KeyError):
            return json.loads(cell)["choices"]
    return cell.get("choices", cell) if isinstance(cell, dict) else cell
