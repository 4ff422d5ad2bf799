"""Families by technology, and by technology and year, applicant, office or effect."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from labelpair.workflows.landscape.dates import DateKind, Month
from labelpair.workflows.landscape.families import STATUSES, Family, Status
from labelpair.workflows.landscape.offices import office_name
from labelpair.workflows.taxonomy.paths import LabelPath

Language = Literal["zh", "en"]
Dimension = Literal["year", "applicant", "office", "effect"]

ALL: LabelPath = ()
"""The row for all technologies together."""
NOT_SUBDIVIDED = ""
"""Ends the path of a family that has a heading, but none of the labels under it."""
MAX_YEARS = 20
MAX_EFFECTS = 30


@dataclass(frozen=True)
class Matrix:
    """The technologies against one dimension."""

    values: Sequence[Sequence[str]]
    """For each family."""
    columns: list[str]
    """The values that are drawn."""
    cells: Mapping[LabelPath, Mapping[str, list[int]]]
    """The numbers of the families, by technology and then by any value."""

    def count(self, path: LabelPath, column: str) -> int:
        return len(self.cells[path].get(column, ()))

    def largest(self, path: LabelPath, most: int) -> list[str]:
        return _ranked(self.cells[path])[:most]


@dataclass(frozen=True)
class Landscape:
    """All that a page or a workbook shows."""

    families: Sequence[Family]
    """Also those that have no technology, and so are in no chart."""
    language: Language
    top: int
    dimensions: Sequence[Dimension]
    """Those that the sheet has a column for."""
    columns: Mapping[str, str]
    """The sheet's columns for `year`, `applicant`, `office` and `family`, where it has them."""
    date_kind: DateKind
    last_published: Month | None
    incomplete_from: int | None
    effect_name: str
    """Of a second facet that holds something else than effects."""

    @cached_property
    def paths(self) -> list[list[LabelPath]]:
        """Of each family's technologies. None of them is a heading."""
        headings = {
            path[:end] for each in self.families for path in each.technology.paths for end in range(len(path))
        }
        return [
            [(*path, NOT_SUBDIVIDED) if path in headings else path for path in family.technology.paths]
            for family in self.families
        ]

    @cached_property
    def technologies(self) -> dict[LabelPath, list[int]]:
        """The numbers of the families, for `ALL` and then down the hierarchy, largest first."""
        under: dict[LabelPath, list[int]] = defaultdict(list)
        for number, paths in enumerate(self.paths):
            for path in {own[:end] for own in paths for end in range(len(own) + 1)}:
                under[path].append(number)

        def place(path: LabelPath) -> list[tuple[bool, int, str]]:
            return [(not name, -len(under[path[:end]]), name) for end, name in enumerate(path, 1)]

        return {path: under[path] for path in sorted(under, key=place)}

    @cached_property
    def headings(self) -> set[LabelPath]:
        return {path[:-1] for path in self.technologies}

    @property
    def labels(self) -> list[LabelPath]:
        return [path for path in self.technologies if path not in self.headings]

    @property
    def total(self) -> int:
        return len(self.technologies[ALL])

    @cached_property
    def rows_by_status(self) -> Counter[Status]:
        return Counter(member.technology.status for family in self.families for member in family.members)

    @cached_property
    def families_by_status(self) -> Counter[Status]:
        return Counter(family.technology.status for family in self.families)

    def awaiting_review(self, path: LabelPath) -> int:
        return sum(self.families[number].technology.status == "review" for number in self.technologies[path])

    @cached_property
    def years(self) -> range:
        """From the first to the last of the families that are drawn."""
        years = [year for number in self.technologies[ALL] if (year := self.families[number].year)]
        return range(min(years), max(years) + 1) if years else range(0)

    @cached_property
    def incomplete_years(self) -> list[str]:
        first = self.incomplete_from
        return [str(year) for year in self.years if first and year >= first]

    @cached_property
    def matrices(self) -> dict[Dimension, Matrix]:
        """Those that have anything to show."""
        matrices = {dimension: self._matrix(dimension) for dimension in self.dimensions}
        return {dimension: matrix for dimension, matrix in matrices.items() if matrix.columns}

    def summary(self) -> dict[str, Any]:
        """The counts as plain data. A technology is named by its path."""
        return {
            "rows": self.rows_by_status.total(),
            "families": self.total,
            "rows_by_status": {status: self.rows_by_status[status] for status in STATUSES},
            "families_by_status": {status: self.families_by_status[status] for status in STATUSES},
            "incomplete_years": list(map(int, self.incomplete_years)),
            "total": self._counts(ALL),
            "technologies": {
                " > ".join(name or "(not subdivided)" for name in path): self._counts(path)
                for path in self.technologies
                if path
            },
        }

    def _counts(self, path: LabelPath) -> dict[str, Any]:
        return {"families": len(self.technologies[path])} | {
            f"by_{dimension}": {column: matrix.count(path, column) for column in matrix.columns}
            for dimension, matrix in self.matrices.items()
        }

    def _matrix(self, dimension: Dimension) -> Matrix:
        values = [self._values(family, dimension) for family in self.families]
        cells = {path: _by_value(numbers, values) for path, numbers in self.technologies.items()}
        if dimension == "year":
            columns = [column for column, _ in groupby(map(self._year_column, self.years))]
        else:
            columns = _ranked(cells[ALL])[: MAX_EFFECTS if dimension == "effect" else self.top]
        return Matrix(values, columns, cells)

    def _values(self, family: Family, dimension: Dimension) -> list[str]:
        match dimension:
            case "year":
                return [self._year_column(family.year)] if family.year else []
            case "applicant":
                return family.applicants
            case "office":
                return [office_name(office, self.language) for office in family.offices]
        return [
            path[-1] if path[-1] in self._plain_effects else " > ".join(path) for path in family.effect.paths
        ]

    @cached_property
    def _plain_effects(self) -> set[str]:
        """Those whose names need no heading to tell them apart."""
        names = Counter(path[-1] for path in {path for each in self.families for path in each.effect.paths})
        return {name for name, count in names.items() if count == 1}

    def _year_column(self, year: int) -> str:
        is_early = len(self.years) > MAX_YEARS and year <= self.years[-MAX_YEARS]
        return f"≤{self.years[-MAX_YEARS]}" if is_early else str(year)


def _by_value(numbers: Iterable[int], values: Sequence[Sequence[str]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for number in numbers:
        for value in values[number]:
            found.setdefault(value, []).append(number)
    return found


def _ranked(families: Mapping[str, list[int]]) -> list[str]:
    return sorted(families, key=lambda value: (-len(families[value]), value))
