"""The names of a table's columns, with its first rows, which show what the columns hold."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TypeVar

from paircore.errors import DataError
from paircore.io.columns.known_names import EXPORT_NAMES, MEANINGS, TAGS, Meaning
from paircore.io.columns.results import ResultColumns, find_facets
from paircore.io.rows import PREFIX, Row, any_text, name_key

DASH = "-"
"""What patent databases put in an empty cell."""

UNNAMED = re.compile(r"Column \d{1,5}|Unnamed: \d+")
"""What labelpair and pandas call a column that has no name."""

NamePaths = Mapping[str, tuple[str, ...]]
"""By column, its headings from the top down, and last its name as the header spells it."""

_EXPORT_KEYS = frozenset(map(name_key, EXPORT_NAMES))
_FIELD_TAG = re.compile(r"[A-Z][A-Z\d]")
_SAMPLE_SIZE = 200
_T = TypeVar("_T")


def mostly(fits: Callable[[_T], bool], values: Sequence[_T], share: float = 0.8) -> bool:
    return bool(values) and sum(map(fits, values)) >= share * len(values)


class MissingColumnError(DataError):
    """A needed column is missing. Later rows of JSON may yet bring it."""


class AmbiguousColumnsError(DataError):
    """Two columns could have one role."""


@dataclass(frozen=True)
class Header:
    """A table's column names and first rows, from which the columns' roles are detected."""

    source: str
    names: Collection[str]
    rows: Sequence[Row] = ()
    is_table: bool = False
    """Its rows may choose among columns with unknown names, which a lone request may not."""
    paths: NamePaths = field(default_factory=dict)
    numbers: Mapping[str, int] = field(default_factory=dict)
    """Of the columns, from 1, where `names` leaves out empty ones."""
    _samples: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def keys(self) -> dict[str, str]:
        return {name: name_key(name) for name in self.names}

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """Of the columns whose names are known."""
        known = {name: key for name, key in self.keys.items() if key in MEANINGS}
        tags = [key for key in known.values() if key in TAGS]
        has_tags = "ti" in tags and len(tags) > 1
        return {name: MEANINGS[key] for name, key in known.items() if has_tags or key not in TAGS}

    @cached_property
    def is_export(self) -> bool:
        roles = {meaning.role for meaning in self.meanings.values()}
        return {"publication", "codes"} <= roles or not _EXPORT_KEYS.isdisjoint(self.keys.values())

    @cached_property
    def facets(self) -> tuple[ResultColumns, ...]:
        return find_facets(self.names)

    def is_result(self, name: str) -> bool:
        """Whether labelpair wrote the column."""
        return name.startswith(PREFIX) or any(facet.suffix_of(name) for facet in self.facets)

    def is_field_tag(self, name: str) -> bool:
        """Beside `TI` and `AB`, a name such as `DT` is one of the database's fields too."""
        return bool(_FIELD_TAG.fullmatch(name)) and any(self.keys[known] in TAGS for known in self.meanings)

    @property
    def sample_size(self) -> int:
        return min(len(self.rows), _SAMPLE_SIZE)

    def headings(self, name: str) -> tuple[str, ...]:
        return self.paths.get(name, ())[:-1]

    def unknown(self, taken: Collection[str | None]) -> list[str]:
        """The columns that only their content could give a part."""
        free = (name for name in self.names if name not in self.meanings and name not in taken)
        return [name for name in free if not self.is_result(name)] if self.is_table else []

    def by_number(self, choice: str) -> str:
        """The name of the column that a number stands for. A column that is called so comes first."""
        if not (choice.strip().isdecimal() and len(choice) < 10) or self.has(choice):
            return choice
        numbers = self.numbers or {name: number for number, name in enumerate(self.names, 1)}
        return next((name for name, number in numbers.items() if number == int(choice)), choice)

    def matching(self, wanted: Collection[str]) -> list[str]:
        keys = {name_key(name) for name in wanted}
        return [name for name, key in self.keys.items() if key in keys]

    def has(self, name: str | None) -> bool:
        return bool(name and self.matching([name]))

    def named(self, name: str, flag: str) -> str:
        found = [name] if name in self.names else self.matching([name])
        if not found:
            raise self.missing(f"column {name!r}", f"Give one of them to {flag}.")
        return self.only(found, repr(name), f"Choose with {flag} NAME.")

    def known_as(self, role: str, taken: Collection[str | None]) -> list[str]:
        """The columns that could play a part, best name first."""
        found = [name for name, meaning in self.meanings.items() if meaning.role == role]
        return sorted(
            (name for name in found if name not in taken), key=lambda name: self.meanings[name].rank
        )

    def filled(self, name: str) -> Iterator[str]:
        """What the first rows have in a column, less the blanks."""
        return filter(None, (self.text(row, name) for row in self.rows))

    def sample(self, name: str) -> list[str]:
        """The first of those."""
        if name not in self._samples:
            self._samples[name] = list(islice(self.filled(name), _SAMPLE_SIZE))
        return self._samples[name]

    def share_filled(self, name: str) -> float:
        return sum(bool(self.text(row, name)) for row in self.rows[:_SAMPLE_SIZE]) / (self.sample_size or 1)

    @staticmethod
    def text(row: Row, name: str) -> str:
        if (cell := row.cells.get(name)) is None or (isinstance(cell, str) and not cell):
            return ""
        return "" if (text := any_text(cell)) == DASH else text

    def only(self, found: Sequence[str], what: str, fix: str) -> str:
        if len(found) > 1:
            candidates = " or ".join(map(repr, found))
            raise AmbiguousColumnsError(
                f"{self.source}: {candidates} could be {what}. {self._listing()} {fix}"
            )
        return found[0]

    def missing(self, what: str, fix: str) -> MissingColumnError:
        return MissingColumnError(f"{self.source} has no {what}. {self._listing()} {fix}")

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in list(self.names)[:60])
        return f"Its columns are: {shown or 'none'}{', …' if len(self.names) > 60 else ''}."
