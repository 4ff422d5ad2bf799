"""Rows in fastText's format: a text on each line, with its labels as words that start with `__label__`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from paircore.io.malformed import malformed
from paircore.io.read.formats.text_files import GarbledLine
from paircore.io.rows import Row

# fastText's own sample data has a comma between the label and the text.
_LABEL = re.compile(r"(?<!\S)__label__(\S+)(?:\s+,(?!\S))?\s*")


def is_fasttext(head: Sequence[str]) -> bool:
    """Some lines may have no label, and a few texts may only mention one."""
    lines = [line for line in head if line.strip()]
    labelled = [line for line in lines if _LABEL.search(line)]
    return 2 * len(labelled) > len(lines) or any(_LABEL.match(line) for line in labelled)


def read_fasttext_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if isinstance(line, GarbledLine):
            yield malformed(number, line.reason)
        elif line.strip():
            labels = [label.rstrip(",") for label in _LABEL.findall(line)]
            yield Row(number, {"text": _LABEL.sub("", line).strip(), "label": labels or None})
