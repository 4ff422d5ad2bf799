"""The columns that `predict --keep-columns` adds to the user's own: for each facet, a set under a prefix."""

import re
from collections.abc import Iterable, Mapping, Set
from functools import lru_cache

from paircore.errors import SettingsError
from paircore.io.rows import PREFIX, name_key

DEFAULT_PREFIX = PREFIX.removesuffix("_")
MAX_PREFIX_CHARACTERS = 20
"""A sheet is named after the prefix, and a sheet's name holds 31 characters."""

_NAMED = (
    "labels names path score runner_up candidates evidence review correction reason final first_in_family"
)
_SUFFIXES = (*_NAMED.split(), *(f"level{number}" for number in range(1, 100)))
_DEFAULT_SUFFIXES = {name_key(PREFIX + suffix): suffix for suffix in _SUFFIXES}
_RESULT = re.compile(f"(.+)_({'|'.join(_SUFFIXES)})", re.IGNORECASE | re.DOTALL)
_DISTINCTIVE = frozenset({"runner_up", "candidates", "first_in_family"})
"""A user may well call columns of their own `tech_final`, `tech_level1` or `manual_correction`."""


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
        return _key(prefix) == _key(self.prefix)

    def suffix_of(self, name: str) -> str | None:
        """`None` unless the column is one of this facet's."""
        parts = _split(name)
        return parts[1] if parts and self.has_prefix(parts[0]) else None

    def among(self, names: Iterable[str]) -> "ResultColumns":
        """The same facet as a sheet with these columns has it."""
        return _among(self.prefix, tuple(names))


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
def _among(prefix: str, names: tuple[str, ...]) -> ResultColumns:
    suffix_of = ResultColumns(prefix).suffix_of
    return ResultColumns(prefix, {suffix: name for name in reversed(names) if (suffix := suffix_of(name))})


@lru_cache(maxsize=64)
def _facets(names: tuple[str, ...]) -> tuple[ResultColumns, ...]:
    prefixes: dict[str, str] = {}
    for prefix, _ in filter(None, map(_split, names)):
        prefixes.setdefault(_key(prefix), prefix)
    facets = (ResultColumns(prefix).among(names) for prefix in prefixes.values())
    return tuple(
        each for each in facets if each.has_prefix(DEFAULT_PREFIX) or _are_results(each.found.keys())
    )


def _are_results(suffixes: Set[str]) -> bool:
    has_corrected_answers = "correction" in suffixes and not suffixes.isdisjoint({"labels", "final"})
    return has_corrected_answers or (len(suffixes) > 1 and not suffixes.isdisjoint(_DISTINCTIVE))


@lru_cache(maxsize=4096)
def _split(name: str) -> tuple[str, str] | None:
    """A result column's prefix and suffix."""
    if suffix := _DEFAULT_SUFFIXES.get(name_key(name)):
        return DEFAULT_PREFIX, suffix
    match = _RESULT.fullmatch(name.strip())
    return (match[1], match[2].lower()) if match else None


_key = lru_cache(maxsize=64)(name_key)
