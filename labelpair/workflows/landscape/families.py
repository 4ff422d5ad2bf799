"""A sheet's rows, and the patent families that they make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from labelpair.workflows.taxonomy.paths import LabelPath

Status = Literal["tagged", "predicted", "unchecked", "review", "none_fits", "unanswered", "untagged"]
"""Where a row's labels come from or, from `none_fits` on, why it has none."""
STATUSES: tuple[Status, ...] = get_args(Status)


class Tags(NamedTuple):
    """A row's labels in one facet."""

    paths: tuple[LabelPath, ...]
    source: Status
    """Never `none_fits`, which may be the user's answer or a model's."""

    @property
    def status(self) -> Status:
        if self.paths or self.source in ("unanswered", "untagged"):
            return self.source
        return "unanswered" if self.source == "review" else "none_fits"


@dataclass(frozen=True, slots=True)
class Publication:
    """One row of the sheet."""

    id: str
    title: str
    link: str
    year: int | None
    applicants: tuple[str, ...]
    offices: tuple[str, ...]
    technology: Tags
    effect: Tags


@dataclass(frozen=True)
class Family:
    """The rows of one invention."""

    members: Sequence[Publication]
    """Earliest first, then by number, so that the order of the sheet changes no count."""

    @property
    def year(self) -> int | None:
        return self.members[0].year

    @cached_property
    def applicants(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.members for name in member.applicants))

    @cached_property
    def offices(self) -> list[str]:
        return list(dict.fromkeys(office for member in self.members for office in member.offices))

    @cached_property
    def technology(self) -> Tags:
        return _most_trusted(member.technology for member in self.members)

    @cached_property
    def effect(self) -> Tags:
        return _most_trusted(member.effect for member in self.members)


def as_families(rows: Sequence[Publication], numbers: Iterable[int]) -> list[Family]:
    """Rows with the same number are one family. The latest family comes first."""
    members: dict[int, list[Publication]] = {}
    for row, number in sorted(zip(rows, numbers, strict=True), key=lambda pair: _age(pair[0])):
        members.setdefault(number, []).append(row)
    return sorted(map(Family, members.values()), key=lambda family: -(family.year or 0))


def _age(row: Publication) -> tuple[bool, int, str]:
    return row.year is None, row.year or 0, row.id


def _most_trusted(tags: Iterable[Tags]) -> Tags:
    return min(tags, key=lambda each: (each.status == "unanswered", STATUSES.index(each.source)))
