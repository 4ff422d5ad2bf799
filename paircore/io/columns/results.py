"""The columns that `predict --keep-columns` adds to the user's own: for each facet, a set under a prefix."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from paircore.errors import SettingsError
from paircore.io.rows import PREFIX, name_key

DEFAULT_PREFIX = PREFIX.removesuffix("_")
MAX_PREFIX_CHARACTERS = 20
"""A sheet is named after the prefix, and a sheet's name holds 31 characters."""

_RESULT = re.compile(
    r"(.+)_(labels|names|path|score|runner_up|candidates|evidence|review|correction|reason|final"
    r"|level[1-9]\d?|first_in_family)",
    re.IGNORECASE,
)
_DISTINCTIVE = frozenset({"runner_up", "candidates", "correction", "first_in_family"})
"""A user may well call columns of their own `tech_final` and `tech_level1`."""


class ResultColumns:
    """The names of one facet's columns. `found` are those that a sheet has, by suffix, as it spells them."""

    def __init__(self, prefix: str = DEFAULT_PREFIX, found: Mapping[str, str] | None = None) -> None:
        self.prefix, self.found = prefix, found or {}
        self.labels, self.names, self.path = map(self.name, ("labels", "names", "path"))
        self.score, self.runner_up, self.candidates = map(self.name, ("score", "runner_up", "candidates"))
        self.evidence, self.review, self.reason = map(self.name, ("evidence", "review", "reason"))
        self.correction, self.final = self.name("correction"), self.name("final")
        self.first_in_family = self.name("first_in_family")

    def name(self, suffix: str) -> str:
        return self.found.get(suffix) or f"{self.prefix}_{suffix}"

    def level(self, number: int) -> str:
        """From 1, the top of the hierarchy."""
        return self.name(f"level{number}")

    def has_prefix(self, prefix: str) -> bool:
        return name_key(prefix) == name_key(self.prefix)

    def suffix_of(self, name: str) -> str | None:
        """`None` unless the column is one of this facet's."""
        parts = _split(name)
        return parts[1] if parts and parts[0] == _key(self.prefix) else None

    def among(self, names: Iterable[str]) -> "ResultColumns":
        """The same facet as a sheet with these columns has it."""
        found = {suffix: name for name in reversed(list(names)) if (suffix := self.suffix_of(name))}
        return ResultColumns(self.prefix, found)


DEFAULT_COLUMNS = ResultColumns()


def find_facets(names: Iterable[str]) -> tuple[ResultColumns, ...]:
    """The facets of a sheet with these columns, from the left."""
    return _facets(tuple(names))


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"[^\W_](?:[\w -]*[^\W_])?", prefix) or len(prefix) > MAX_PREFIX_CHARACTERS:
        raise SettingsError(
            f"The prefix can't be {prefix!r}. Give --prefix up to {MAX_PREFIX_CHARACTERS} letters or digits "
            "of any script, such as effect or 功效. Spaces, - and _ may stand between them."
        )


@lru_cache(maxsize=64)
def _facets(names: tuple[str, ...]) -> tuple[ResultColumns, ...]:
    prefixes: dict[str, str] = {}
    for name in names:
        if parts := _split(name):
            prefixes.setdefault(parts[0], name[: -len(parts[1]) - 1])
    facets = (ResultColumns(prefix).among(names) for prefix in prefixes.values())
    return tuple(
        each
        for each in facets
        if each.has_prefix(DEFAULT_PREFIX) or (len(each.found) > 1 and each.found.keys() & _DISTINCTIVE)
    )


@lru_cache(maxsize=4096)
def _split(name: str) -> tuple[str, str] | None:
    """The key of a result column's prefix, and its suffix."""
    match = _RESULT.fullmatch(name)
    return (name_key(match[1]), match[2].lower()) if match else None


_key = lru_cache(maxsize=64)(name_key)
