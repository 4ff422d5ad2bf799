"""References to a sheet's cells, such as B7, and to rectangles of them, such as A1:F20. Both count from 1."""

import re
from functools import lru_cache
from typing import NamedTuple

from paircore.io.write.tables import MAX_XLSX_COLUMNS, MAX_XLSX_ROWS

LAST_ROW = MAX_XLSX_ROWS + 1

_CORNER = re.compile(r"\$?([A-Za-z]{0,3})\$?(\d*)")


@lru_cache(maxsize=1024)
def column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


@lru_cache(maxsize=1024)
def column_letters(number: int) -> str:
    higher, last = divmod(number - 1, 26)
    return (column_letters(higher) if higher else "") + chr(ord("A") + last)


class Area(NamedTuple):
    """A rectangle of cells, with its edges."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, reference: str) -> "Area":
        """Also of one cell, and of whole columns or rows, such as A:C."""
        corners = [_CORNER.fullmatch(corner) for corner in reference.split(":")]
        first, last = corners[0], corners[-1]
        if not first or not last:
            raise ValueError(f"{reference!r} is not a range of cells")
        return cls(
            column_number(first[1]) or 1,
            int(first[2] or 1),
            column_number(last[1]) or MAX_XLSX_COLUMNS,
            int(last[2] or LAST_ROW),
        )

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    def overlaps(self, other: "Area") -> bool:
        shares_columns = self.left <= other.right and other.left <= self.right
        return shares_columns and self.top <= other.bottom and other.top <= self.bottom

    def reference(self, fixed: str = "") -> str:
        """`fixed` is "$" for an absolute reference."""
        corners = (self.left, self.top), (self.right, self.bottom)
        return ":".join(f"{fixed}{column_letters(column)}{fixed}{row}" for column, row in corners)
