"""The names of a table's columns, with its first rows, which show what the columns hold."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from paircore.errors import DataError
from paircore.files.known_names import EXPORT_NAMES, MEANINGS, Meaning
from paircore.files.rows import Row, joined_text, name_key

DASH = "-"
"""What patent databases put in an empty cell."""

_EXPORT_KEYS = frozenset(map(name_key, EXPORT_NAMES))


class MissingColumnError(DataError):
    """Later rows of JSON may yet bring the column."""


class RivalColumnsError(DataError):
    """Two columns could play one part."""


@dataclass(frozen=True)
class Header:
    source: str
    names: Collection[str]
    rows: Sequence[Row] = ()

    @cached_property
    def keys(self) -> dict[str, str]:
        return {name: name_key(name) for name in self.names}

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """Of the columns whose names are known."""
        return {name: MEANINGS[key] for name, key in self.keys.items() if key in MEANINGS}

    @property
    def is_export(self) -> bool:
        return not _EXPORT_KEYS.isdisjoint(self.keys.values())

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
        for row in self.rows:
            try:
                text = joined_text(row.cells.get(name))
            except DataError:  # That is for the row to report, if the column is ever read.
                text = str(row.cells[name])
            if text not in ("", DASH):
                yield text

    def only(self, found: Sequence[str], what: str, fix: str) -> str:
        if len(found) > 1:
            rivals = " or ".join(map(repr, found))
            raise RivalColumnsError(f"{self.source}: {rivals} could be {what}. {self._listing()} {fix}")
        return found[0]

    def missing(self, what: str, fix: str) -> MissingColumnError:
        return MissingColumnError(f"{self.source} has no {what}. {self._listing()} {fix}")

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in list(self.names)[:60])
        return f"Its columns are: {shown or 'none'}{', …' if len(self.names) > 60 else ''}."
