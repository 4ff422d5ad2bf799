"""What stands for a label on the other side of a pair."""

import random
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from paircore.labels import Label
from paircore.rules.parser import positive_terms
from paircore.splits import text_key
from pairgen.profiles import Profiles
from pairgen.words import has_chinese

_MOST_TERMS = 30


class Representative(NamedTuple):
    """A text that stands for a label: its name, an example, keywords, its rule's terms or its codes."""

    text: str
    kind: str
    label_id: str
    key: str
    """Equal for duplicate texts."""
    group: int | None
    """The group of the record that has this text, if one has."""
    columns: frozenset[int]
    """The labels that this text is known to carry."""


def keyword_strings(keywords: Sequence[str]) -> list[str]:
    """The best quarter, the best half and all of the keywords. The weak ones never stand alone."""
    separator = "、" if has_chinese("".join(keywords)) else ", "
    sizes = sorted({ceil(len(keywords) / parts) for parts in (4, 2, 1)})
    return [separator.join(keywords[:size]) for size in sizes if size]


def search_strings(label: Label) -> dict[str, str]:
    """By kind: the terms that its rule looks for, and its codes, as far as it has them."""
    terms = keyword_strings(positive_terms(label.rule)[:_MOST_TERMS])
    strings = {"rule": "".join(terms[-1:]), "codes": ", ".join(label.codes[:_MOST_TERMS])}
    return {kind: text for kind, text in strings.items() if text}


class Representatives:
    """Each label's name, rule, codes, examples and keyword strings. `row` is a row of the profiles."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._members = [np.flatnonzero(carries).tolist() for carries in profiles.targets.T]
        self._by_keywords: dict[tuple[int, tuple[str, ...]], list[Representative]] = {}
        self._fixed = [
            [self._describe(column, label.wording, "name")] * bool(label.wording)
            + [self._describe(column, text, kind) for kind, text in search_strings(label).items()]
            + [self._describe(column, example, "example") for example in label.examples]
            for column, label in enumerate(profiles.labels)
        ]

    def of(self, column: int, row: int | None = None) -> list[Representative]:
        """With the keywords chosen without the row."""
        profiles = self._profiles
        keywords = profiles.labels[column].keywords if row is None else profiles.keywords_without(column, row)
        if (column, keywords) not in self._by_keywords:
            strings = [self._describe(column, string, "keywords") for string in keyword_strings(keywords)]
            self._by_keywords[column, keywords] = self._fixed[column] + strings
        return self._by_keywords[column, keywords]

    def of_lacked(self, column: int, row: int | None, rng: random.Random) -> list[Representative]:
        """With keywords that vary as the positives' do, or else an unusual string would mean "positive"."""
        if row is not None and self._members[column] and not self._profiles.keywords_depend_on(column, row):
            row = rng.choice(self._members[column])
        return self.of(column, row)

    def _describe(self, column: int, text: str, kind: str) -> Representative:
        profiles = self._profiles
        row = profiles.row_of(text)
        group = None if row is None else profiles.groups[row]
        others = [] if row is None else np.flatnonzero(profiles.targets[row]).tolist()
        label_id = profiles.labels.ids[column]
        return Representative(text, kind, label_id, text_key(text), group, frozenset([column, *others]))
