"""Rows of JSON Lines or of one JSON array. The content tells which, not the suffix."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from paircore.errors import DataError
from paircore.files.limits import MAX_JSON_ARRAY_CHARACTERS, MAX_ROW_CHARACTERS
from paircore.files.rows import Row
from paircore.files.text_files import check_length, read_lines

# Not strict: a raw tab inside a string has only one meaning.
_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,]*")


def read_json_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    lines = enumerate(read_lines(path, encoding, MAX_JSON_ARRAY_CHARACTERS), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    number, first = next(filled, (0, ""))
    if not first:
        return
    opening = first.strip()
    if opening == "{" or (opening.startswith("[") and not opening.endswith("]")):
        yield from _document_rows(path, number, chain([first], (line for _, line in lines)))
    elif (second := next(filled, None)) is not None:
        yield from _line_rows(path, chain([(number, first), second], filled))
    else:
        yield from _document_rows(path, number, [first])


def _line_rows(path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        check_length(line, MAX_ROW_CHARACTERS, f"{path}, line {number}")
        with _explained(path, number):
            value = _DECODER.decode(line.rstrip().removesuffix(","))
        is_array = isinstance(value, list)
        for item in value if is_array else [value]:
            yield Row(number, _cells(item, path, number), shares_line=is_array)


def _document_rows(path: Path, first_line: int, lines: Iterable[str]) -> Iterator[Row]:
    """Decode an array, or a run of indented objects, item by item, so that each knows its line."""
    text = _joined(path, lines).strip()
    is_array = text.startswith("[")
    line, start, end = first_line, 0, int(is_array)
    while True:
        gap = _GAP.match(text, end)
        assert gap is not None
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        if start == len(text) - is_array and (not is_array or text.endswith("]")):
            return
        with _explained(path, first_line, line):
            item, end = _DECODER.raw_decode(text, start)
        yield Row(line, _cells(item, path, line))


def _joined(path: Path, lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > MAX_JSON_ARRAY_CHARACTERS:
            raise DataError(
                f"{path}: a JSON array may have {MAX_JSON_ARRAY_CHARACTERS:,} characters at most. "
                "Save it as JSON Lines, which has no such limit."
            )
    return text.getvalue()


def _cells(item: Any, path: Path, line: int) -> dict[str, Any]:
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, dict):
        raise DataError(
            f'{path}, line {line}: a row must be an object, such as {{"text": "…", "label": "…"}}.'
        )
    return item


@contextmanager
def _explained(path: Path, first_line: int, row_line: int | None = None) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise DataError(
            f"{path}, line {first_line + error.lineno - 1}: malformed or cut-off JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}). Mend or remove that row."
        ) from None
    except (RecursionError, ValueError):
        raise DataError(
            f"{path}, line {row_line or first_line}: the JSON is nested too deeply or has a number of "
            "thousands of digits. Mend or remove that row."
        ) from None
