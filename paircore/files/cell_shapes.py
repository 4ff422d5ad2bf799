"""What a cell looks like, so that a row can be compared with the rows around it."""

import re

_MAX_CODE_CHARACTERS = 40
_WORDS = re.compile(r"[^\W\d](?:[^\W\d]|[ -])*")
_DIGITS = re.compile(r"\d+")
_CODE = re.compile(r"[!-~]*\d[!-~]*(?: [!-~]*\d[!-~]*)?")


def shape(cell: str) -> str:
    """`CN123A` and `US45B` have the same shape, and so have any two plain phrases."""
    return _DIGITS.sub("9", _WORDS.sub("a", cell))


def is_code(cell: str) -> bool:
    """A number, a date or an id."""
    return len(cell) <= _MAX_CODE_CHARACTERS and bool(_CODE.fullmatch(cell))
