"""The reranker's training groups, from labelled rows or from a pair set."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from labelpair_rerank.candidate_texts import CandidateTexts
from paircore.records import Record
from paircore.splits import text_key
from pairgen.profiles import Profiles
from pairgen.sampling import Pair
from pairgen.templates import render


@dataclass(frozen=True, eq=False)
class TrainingGroup:
    """A text, some candidates, and which of them match it."""

    text: str
    candidates: list[str]
    matches: list[bool]
    pseudo_labelled: bool = False
    """Whether the matches come from pseudo-labels."""


class TrainingCandidates:
    """The candidates of training rows, made so that no text meets itself or its group."""

    def __init__(self, records: Sequence[Record], profiles: Profiles, texts: CandidateTexts) -> None:
        self._records = records
        self._profiles = profiles
        self._texts = texts
        self._groups = np.array(profiles.groups)

    def group(
        self, row: int, shortlisted: np.ndarray, hidden_rows: np.ndarray | bool = False
    ) -> TrainingGroup:
        """About the labels in the mask `shortlisted`. No example comes from `hidden_rows` either."""
        record, columns = self._records[row], np.flatnonzero(shortlisted).tolist()
        keywords = [self._keywords(column, row) for column in columns]
        candidates = self._texts.of(
            record, columns, keywords, hidden_rows | (self._groups == self._groups[row])
        )
        return TrainingGroup(render(record), candidates, self._profiles.targets[row, columns].tolist())

    def _keywords(self, column: int, row: int) -> tuple[str, ...]:
        if self._texts.labels[column].wording:
            return ()
        # A wrong label's keywords lack one of its texts too. If only the true one's did, that would leak it.
        members = np.flatnonzero(self._profiles.targets[:, column])
        if len(members) and not self._profiles.keywords_depend_on(column, row) and row not in members:
            row = int(members[row % len(members)])
        return self._profiles.keywords_without(column, row)


def groups_from_pairs(
    pairs: Iterable[Pair], records: Sequence[Record], barred: Collection[str], size: int
) -> Iterator[TrainingGroup]:
    """Split each text's pairs into groups of about `size`, leaving out pairs with a `barred` text key."""
    by_text: dict[str, dict[str, bool]] = {}
    for pair in pairs:
        by_text.setdefault(pair.text_a, {})[sys.intern(pair.text_b)] = bool(pair.label)
    barred_others = {other for other in set().union(*by_text.values()) if text_key(other) in barred}
    record_of = {text_key(record.text): record for record in records}
    for text, matches in by_text.items():
        if (key := text_key(text)) in barred:
            continue
        # Matches first, so that every group gets its share of them.
        others = sorted(
            (other for other in matches if other not in barred_others), key=lambda other: not matches[other]
        )
        count = -(-len(others) // size)
        as_read = render(record_of[key]) if key in record_of else text
        for first in range(count):
            yield TrainingGroup(
                as_read, others[first::count], [matches[other] for other in others[first::count]]
            )
