"""Rows of JSON Lines or of one JSON array. The content tells which, not the suffix."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from paircore.errors import DataError
from paircore.io.limits import MAX_JSON_ARRAY_CHARACTERS, MAX_ROW_CHARACTERS
from paircore.io.malformed import malformed
from paircore.io.read.formats.text_files import GarbledLine, read_marked_lines, too_long
from paircore.io.rows import Row

# Not strict: a raw tab inside a string has only one meaning.
_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,]*")


def read_json_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    lines = enumerate(read_marked_lines(path, encoding, MAX_JSON_ARRAY_CHARACTERS), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    number, first = next(filled, (0, ""))
    if not first:
        return
    opening = first.strip()
    if opening == "{" or (opening.startswith("[") and not opening.endswith("]")):
        yield from _document_rows(path, number, chain([first], (line for _, line in lines)))
    elif (second := next(filled, None)) is not None:
        for each in chain([(number, first), second], filled):
            yield from _line_rows(path, *each)
    else:
        yield from _document_rows(path, number, [first])


def _line_rows(path: Path, number: int, line: str) -> list[Row]:
    if isinstance(line, GarbledLine):
        return [malformed(number, line.reason)]
    if len(line) > MAX_ROW_CHARACTERS:
        return [malformed(number, too_long(f"{path}, line {number}", MAX_ROW_CHARACTERS))]
    try:
        value = _DECODER.decode(line.rstrip().removesuffix(","))
    except (RecursionError, ValueError) as error:
        return [malformed(number, _explanation(error, path, number, number))]
    if isinstance(value, list):
        return [_row(item, path, number, shares_line=True) for item in value]
    return [_row(value, path, number)]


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
        try:
            item, end = _DECODER.raw_decode(text, start)
        except (RecursionError, ValueError) as error:
            # There is no telling where the next row starts, so this one can't be skipped.
            raise DataError(_explanation(error, path, first_line, line)) from None
        yield _row(item, path, line)


def _joined(path: Path, lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        if isinstance(line, GarbledLine):
            raise DataError(line.reason)
        text.write(line)
        if text.tell() > MAX_JSON_ARRAY_CHARACTERS:
            raise DataError(
                f"{path}: a JSON array may have {MAX_JSON_ARRAY_CHARACTERS:,} characters at most. "
                "Save it as JSON Lines, which has no such limit."
            )
    return text.getvalue()


def _row(item: Any, path: Path, line: int, shares_line: bool = False) -> Row:
    if isinstance(item, dict):
        return Row(line, item, shares_line)
    if isinstance(item, str):
        return Row(line, {"text": item}, shares_line)
    return malformed(
        line, f'{path}, line {line}: a row must be an object, such as {{"text": "…", "label": "…"}}.'
    )


def _explanation(error: Exception, path: Path, first_line: int, row_line: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        return (
            f"{path}, line {first_line + error.lineno - 1}: malformed or cut-off JSON "
            f"({error.msg.removesuffix(' at')} at column {error.colno}). Mend or remove that row."
        )
    return (
        f"{path}, line {row_line}: the JSON is nested too deeply or has a number of "
        "thousands of digits. Mend or remove that row."
    )
