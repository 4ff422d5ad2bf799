"""Each row's year, applicants, offices, number and link, from the columns of an export."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date

from labelpair.workflows.landscape.applicants import split_applicants, usual_names
from labelpair.workflows.landscape.dates import DATE_NAMES, DateKind, Month, read_months
from labelpair.workflows.landscape.offices import OFFICE_COLUMNS, offices_in, offices_of_numbers
from paircore.io.columns.header import Header
from paircore.io.labels.spelling import says_nothing
from paircore.io.read.markup import strip_markup
from paircore.progress import Progress

_LINK_NAMES = ("url", "link", "result link", "patent link", "链接", "专利链接", "原文链接", "文献URL")
_LINK = re.compile(r"https?://[^\s\x00-\x1f<>\"]+", re.IGNORECASE)
_MONTHS_UNTIL_PUBLISHED = 18


class Bibliography:
    """Finds the columns and reads them. `columns` then has the one that was read for each dimension."""

    def __init__(self, header: Header, progress: Progress) -> None:
        self._header, self._progress = header, progress
        self.columns: dict[str, str] = {}
        self.date_kind: DateKind = "other"

    def years(self, choice: str | None) -> list[int | None]:
        kinds = {name: kind for kind, names in DATE_NAMES.items() for name in self._called(names)}
        # A well-filled column comes before a better one that is mostly blank.
        names = sorted(kinds, key=lambda name: 2 * sum(map(bool, self._texts(name))) < len(self._header.rows))
        name = self._choose("year", choice, names, "--year-col", "dates")
        self.date_kind = kinds.get(name, "other")
        months = read_months(texts := self._texts(name))
        years = [month.year if (month := months[text]) else None for text in texts]
        self._report(
            name, years, "year", "Write dates as 2021-03-04, or name another column with --year-col."
        )
        return years

    def last_published(self) -> Month | None:
        names = self._called(DATE_NAMES["publication"])
        return max(filter(None, read_months(self._texts(names[0]) if names else ()).values()), default=None)

    def incomplete_from(self, last_published: Month | None) -> int | None:
        """The first year that has patents yet to be published. The latest publication dates the search."""
        year, month = last_published or date.today().timetuple()[:2]
        if self.date_kind == "publication":
            return year if month < 12 else None
        return (12 * year + month - _MONTHS_UNTIL_PUBLISHED) // 12

    def applicants(self, choice: str | None) -> list[tuple[str, ...]]:
        header = self._header
        known = [name for name in header.known_as("assignee", ()) if header.sample(name)]
        name = self._choose("applicant", choice, known, "--applicant-col", "applicants")
        texts = self._texts(name)
        for other in () if choice else known[1:]:
            texts = [text or fallback for text, fallback in zip(texts, self._texts(other), strict=True)]
        at_commas = header.has("inventor/author")  # Google Patents joins names with commas.
        split = {text: split_applicants(strip_markup(text), at_commas=at_commas) for text in set(texts)}
        usual = usual_names(Counter(each for text in texts for each in split[text]))
        names = [tuple(usual[each] for each in split[text]) for text in texts]
        self._report(name, names, "applicant", "Name another column with --applicant-col.")
        return names

    def offices(self, choice: str | None, number_columns: Sequence[str]) -> list[tuple[str, ...]]:
        """Where the column for them is blank or missing, a patent's number tells."""
        known = self._called(OFFICE_COLUMNS)
        numbers = [name for name in number_columns if any(map(offices_of_numbers, self._header.sample(name)))]
        what = "countries, nor numbers that start with a country's code"
        name = self._choose("office", choice, known + numbers, "--country-col", what)
        own = self._texts(name) if choice or known else self._texts("")
        offices = [
            tuple(offices_of_numbers(text) or offices_in(text) or offices_of_numbers(number))
            for text, number in zip(own, self._texts(numbers[0] if numbers else ""), strict=True)
        ]
        self._report(name, offices, "office", "Name a column of countries with --country-col.")
        return offices

    def links(self) -> list[str]:
        texts = self._texts(next(iter(self._called(_LINK_NAMES)), ""))
        return [text[:5].lower() + text[5:] if _LINK.fullmatch(text) else "" for text in texts]

    def _called(self, wanted: Sequence[str]) -> list[str]:
        """The columns with these names that are not empty, in this order."""
        return [
            name for each in wanted for name in self._header.matching([each]) if self._header.sample(name)
        ]

    def _choose(self, dimension: str, choice: str | None, known: Sequence[str], flag: str, what: str) -> str:
        header = self._header
        name = header.named(header.by_number(choice), flag) if choice else next(iter(known), "")
        if name:
            self.columns[dimension] = name
        else:
            self._progress.warn(
                f"There is no chart by {dimension}: {header.source} has no column that is known to hold "
                f"{what}. Name one with {flag} NAME."
            )
        return name

    def _texts(self, name: str) -> list[str]:
        texts = (self._header.text(row, name) for row in self._header.rows)
        return ["" if says_nothing(text) else text for text in texts]

    def _report(self, name: str, values: Sequence[object], what: str, fix: str) -> None:
        rows = zip(self._header.rows, self._texts(name), values, strict=True)
        if unread := [(row.line, text) for row, text, value in rows if text and not value]:
            line, text = unread[0]
            self._progress.warn(
                f"{self._header.source}: no {what} can be told from {len(unread):,} of the cells in "
                f"{name!r}, first {text[:40]!r} in row {line}. Those rows count in the other charts. {fix}"
            )
