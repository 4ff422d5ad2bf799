"""What an export's cells say about a patent beside its text: its IPC and CPC codes, and its family."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from paircore.io.rows import any_text

_CODE = re.compile(
    r"(?<![A-Z0-9])[A-HY]\d\d[A-Z](?:[ -]{0,4}\d{1,4} {0,4}[/:] ?\d{1,6}|\d{6,10}|\d{1,4})?(?![\d/])",
    re.ASCII,
)
_SUBCLASS, _PADDED_GROUP = len("B64D"), len("0027")
_PUNCTUATION = re.compile(r"[ /,.-]")
# A publication number less its kind code, or a Lens ID.
_MEMBER = re.compile(r"[A-Z]{2}\d{4,}|(?<!\d)\d{14}[\dX]")
_FAMILY_NUMBER = re.compile(r"\d{6,}")


def read_codes(cells: Iterable[Any]) -> tuple[str, ...]:
    """The distinct codes in these cells, in order, each written as `B64D27/24`. All else is ignored."""
    found = _CODE.findall(_plain(";".join(map(any_text, cells))))
    return tuple(dict.fromkeys(map(_spelled, found)))


def family_id(cell: Any) -> str | None:
    """Without the zeros that a spreadsheet program drops. `0`, `-1` and `N/A` stand for no family."""
    text = _plain(any_text(cell)).lstrip("0")
    return text if any(map(str.isdigit, text)) and not text.startswith("-") else None


def first_member(cell: Any, own_number: Any) -> str | None:
    """The lowest number in a list of a family's members, which may or may not have the patent's own."""
    text, own = (_PUNCTUATION.sub("", _plain(any_text(each))) for each in (cell, own_number))
    if members := _MEMBER.findall(text):
        return str(min(members + _MEMBER.findall(own)))
    return family_id(cell) if _FAMILY_NUMBER.fullmatch(any_text(cell)) else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).upper()


@lru_cache(maxsize=1 << 16)
def _spelled(code: str) -> str:
    subclass, rest = code[:_SUBCLASS], re.sub("[ -]", "", code[_SUBCLASS:])
    group, slash, subgroup = rest.replace(":", "/").partition("/")
    if not slash and len(rest) > _PADDED_GROUP:  # Derwent and WIPO pad both parts with zeros.
        group, subgroup = rest[:_PADDED_GROUP], rest[_PADDED_GROUP:].rstrip("0").ljust(2, "0")
    return subclass + group.lstrip("0") + (subgroup and f"/{subgroup}")
