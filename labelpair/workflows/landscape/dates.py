"""Which column dates a patent, and the month in each of its cells."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal, NamedTuple

DateKind = Literal["application", "priority", "publication", "other"]

# fmt: off
DATE_NAMES: dict[DateKind, tuple[str, ...]] = {
    "application": (
        "申请日", "申请日期", "申请年", "申请年份", "申请时间", "申請日", "出願日", "출원일자", "출원일",
        "application date", "filing date", "filing/creation date", "application dates", "date filed",
        "application year", "filing year", "earliest application date",
    ),
    "priority": (
        "最早优先权日", "优先权日", "优先权日期", "优先权年", "優先權日", "優先日", "earliest priority date",
        "earliest priority", "priority date", "priority date - earliest", "priority dates", "priority year",
    ),
    "publication": (
        "公开(公告)日", "公开(公告)日期", "公开日", "公开日期", "公告日", "公开(公告)年", "公开年",
        "公開(公告)日", "公知日", "公開日", "공개일자", "publication date", "publication dates",
        "earliest publication", "date published", "published date", "patent date", "publication year",
        "PD", "PY",
    ),
    "other": ("year", "年份", "年", "年度", "date", "日期"),
}
"""Best first."""
# fmt: on

_FIRST_YEAR = 1790
_SERIAL_ZERO = date(1899, 12, 30)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = re.compile("|".join(_MONTHS))
_SERIAL = re.compile(r"(\d{2},?\d{3})(?:[.,]\d+)?")
_DIGITS = re.compile(r"(?<![\w.])(\d{4})(0[1-9]|1[0-2])(?:[0-3]\d)?(?![\d年])")
_YEAR_FIRST = re.compile(r"(?<![\w./:-])(\d{4})(?: ?[-/.年년] ?(\d\d?))?(?![\da-su-z])")
_YEAR_LAST = re.compile(
    r"(?<![\d./-])(\d\d?|[a-z]+)[-/., ]{1,2}(\d\d?|[a-z]+)[-/., ]{1,2}(\d{4}|\d\d)(?![\d:])"
)
_MONTH_YEAR = re.compile(r"(?<![\w./-])(\d\d?|[a-z]{3,9})[-/. ](\d{4})(?![-/.]?\d)")
_LONGEST_CELL = 2000


class Month(NamedTuple):
    """Where a cell leaves the month open, the earliest that it can be."""

    year: int
    month: int = 1

    def __str__(self) -> str:
        return f"{self.year}-{self.month:02}"


def read_months(cells: Iterable[str]) -> dict[str, Month | None]:
    """For each of a column's texts, its earliest date. `None` if it has none that is certain."""
    texts = {cell: unicodedata.normalize("NFKC", cell[:_LONGEST_CELL]).lower() for cell in set(cells)}
    # 21/12/17 may be in 2021 or in 2017. Only a cell such as 3/4/21 or 12/21/17 settles it for the column.
    short = (each for text in texts.values() for each in _YEAR_LAST.findall(text) if len(each[2]) == 2)
    year_is_last = any(_starts_with_no_year(*each) for each in short)
    return {cell: min(_months(text, year_is_last), default=None) for cell, text in texts.items()}


def _starts_with_no_year(first: str, second: str, last: str) -> bool:
    if not (first + second).isdecimal():
        return bool(_MONTH_NAME.match(first) or _MONTH_NAME.match(second))
    return len(first) == 1 or int(second) > 12 or not 0 < int(last) <= 31 or 2000 + int(first) > _last_year()


def _months(text: str, year_is_last: bool) -> list[Month]:
    if serial := _SERIAL.fullmatch(text):
        day = _SERIAL_ZERO + timedelta(int(serial[1].replace(",", "")))
        found = [Month(day.year, day.month)]
    else:
        found = [
            Month(_whole_year(year), _month_among(parts))
            for *parts, year in _YEAR_LAST.findall(text)
            if len(year) == 4 or year_is_last
        ]
        rest = _YEAR_LAST.sub(" ", text)
        found += [Month(int(year), _month_among([month])) for month, year in _MONTH_YEAR.findall(rest)]
        rest = _MONTH_YEAR.sub(" ", rest)
        year_first = _DIGITS.findall(rest) + _YEAR_FIRST.findall(rest)
        found += [Month(int(year), int(month or 1)) for year, month in year_first]
    return [
        Month(year, month or 1)
        for year, month in found
        if _FIRST_YEAR <= year <= _last_year() and month <= 12
    ]


def _month_among(parts: list[str]) -> int:
    """Of two numbers, either may be the day."""
    named = [_MONTHS.index(part[:3]) + 1 for part in parts if part[:3] in _MONTHS]
    return min(named or [int(part) for part in parts if part.isdecimal()], default=1)


def _whole_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if 2000 + year <= _last_year() else 1900)


def _last_year() -> int:
    return date.today().year + 1
