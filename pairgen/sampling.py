"""Pairing each text with representatives of the labels that it has, and of some that it lacks."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from paircore.records import Record
from paircore.splits import text_key
from pairgen.profiles import Profiles
from pairgen.representatives import Representative, Representatives


class Pair(NamedTuple):
    """A text, a label's representative, and whether they match."""

    text_a: str
    text_b: str
    label: int
    """1 if `text_b` represents a label of `text_a`, else 0."""
    text_id: str
    label_id: str
    kind: str
    """What `text_b` is: `name`, `rule`, `codes`, `example` or `keywords`."""


@dataclass(slots=True)
class _Text:
    """A distinct text, with the labels of all the records that have it."""

    record: Record
    key: str
    columns: list[int]
    candidates: list[int]
    row: int | None
    group: int | None
    """The row and the group that it has in the profiles; a dev text has neither."""


def sample_pairs(
    records: Sequence[Record],
    profiles: Profiles,
    candidates: np.ndarray | None,
    *,
    positive_share: float,
    negatives: Sequence[str],
    seed: int,
) -> Iterator[Pair]:
    """Yield every positive and enough negatives to reach `positive_share`, or else all that there are.

    `records` may be those that `profiles` learnt from, some of them, or texts from other groups.
    `candidates` has a row of label columns for each record, best first.
    """
    texts = _distinct_texts(records, profiles, candidates)
    representatives = Representatives(profiles)
    negative_labels = NegativeLabels(profiles.targets, negatives, seed)
    rng = random.Random(seed)

    def positives_of(text: _Text, seen: set[str]) -> list[Representative]:
        offered = chain.from_iterable(representatives.of(column, text.row) for column in text.columns)
        return list(_usable(offered, text, seen))

    def negatives_of(text: _Text, seen: set[str]) -> Iterator[Representative]:
        columns = negative_labels.draw(text.columns, text.candidates)
        by_label = (representatives.of_lacked(column, text.row, rng) for column in columns)
        return _usable(_halves_first(by_label, rng), text, seen, barred=text.columns)

    positives = sum(len(positives_of(text, {text.key})) for text in texts)
    sizes = np.array([len(representatives.of(column)) for column in range(len(profiles.labels))])
    room = [int(sizes[negative_labels.available(text.columns, text.candidates)].sum()) for text in texts]
    quotas = _spread(round(positives / positive_share) - positives, room, rng)

    owed = 0  # A text that falls short of its quota leaves the rest to the next.
    for text, quota in zip(texts, quotas, strict=True):
        seen = {text.key}
        matches = positives_of(text, seen)
        mismatches = list(islice(negatives_of(text, seen), quota + owed))
        owed += quota - len(mismatches)
        text_a, text_id = text.record.text, text.record.id
        for label, others in ((1, matches), (0, mismatches)):
            for other in others:
                yield Pair(text_a, other.text, label, text_id, other.label_id, other.kind)


def _distinct_texts(
    records: Sequence[Record], profiles: Profiles, candidates: np.ndarray | None
) -> list[_Text]:
    texts: dict[str, _Text] = {}
    for index, record in enumerate(records):
        key = text_key(record.text)
        if not key or record.labels is None:
            continue
        if key not in texts:
            row = profiles.row_of(record.text)
            hard = [] if candidates is None else candidates[index].tolist()
            texts[key] = _Text(record, key, [], hard, row, None if row is None else profiles.groups[row])
        text = texts[key]
        text.columns = sorted({*text.columns, *(profiles.labels.column[label] for label in record.labels)})
    return list(texts.values())


def _usable(
    offered: Iterable[Representative], text: _Text, seen: set[str], barred: Sequence[int] = ()
) -> Iterator[Representative]:
    """Those that the text has not met, that are not in its group and that carry no `barred` label."""
    for other in offered:
        same_group = other.group is not None and other.group == text.group
        if other.key not in seen and not same_group and other.columns.isdisjoint(barred):
            seen.add(other.key)
            yield other


def _halves_first(by_label: Iterable[list[Representative]], rng: random.Random) -> Iterator[Representative]:
    """A random half of each label's representatives, then the rest: a text should meet many labels."""
    rest: list[Representative] = []
    for representatives in by_label:
        shuffled = sorted(representatives, key=lambda _: rng.random())
        half = (len(shuffled) + 1) // 2
        yield from shuffled[:half]
        rest += shuffled[half:]
    yield from rest


def _spread(total: int, room: Sequence[int], rng: random.Random) -> list[int]:
    """Share out `total` as evenly as each one's room allows."""
    shares = [0] * len(room)
    smallest_first = sorted(range(len(room)), key=lambda index: (room[index], rng.random()))
    for done, index in enumerate(smallest_first):
        shares[index] = min(room[index], total // (len(room) - done))
        total -= shares[index]
    return shares


class NegativeLabels:
    """Offers a text the labels that it lacks, from each enabled source in turn.

    - `hard`: recall's candidates, best first.
    - `cooccurring`: labels seen together with one of the text's own. Single-label data has none.
    - `exclusive`: labels never seen with any of its own. In single-label data that is every other label,
      and "none fits" excludes them all.
    - `random`: any.
    """

    def __init__(self, targets: np.ndarray, sources: Sequence[str], seed: int) -> None:
        self._sources = tuple(dict.fromkeys(sources))
        self._rng = np.random.default_rng(seed)
        # A label is drawn as often as it is true, so that a common one is not a giveaway for "positive".
        self._weights = targets.sum(axis=0) + 1
        several = targets[targets.sum(axis=1) > 1].astype(np.float32)
        self._together = several.T @ several > 0

    def available(self, own: Sequence[int], candidates: Sequence[int]) -> np.ndarray:
        """A mask of the labels that `draw` yields."""
        mask = np.zeros(len(self._weights), dtype=bool)
        for columns in self._by_source(own, candidates, np.arange(len(mask))):
            mask[columns] = True
        mask[list(own)] = False
        return mask

    def draw(self, own: Sequence[int], candidates: Sequence[int]) -> Iterator[int]:
        """Every available label once, those to use first coming first."""
        shuffled = np.argsort(self._rng.exponential(size=len(self._weights)) / self._weights)
        queues = [columns.tolist() for columns in self._by_source(own, candidates, shuffled)]
        # No source always goes first: a text may need only one or two labels.
        start = self._rng.integers(len(queues))
        return _take_turns(queues[start:] + queues[:start], set(own))

    def _by_source(
        self, own: Sequence[int], candidates: Sequence[int], order: np.ndarray
    ) -> list[np.ndarray]:
        cooccurs = self._together[list(own)].any(axis=0)[order]
        by_source = {
            "random": order,
            "hard": np.array(candidates, dtype=np.int64),
            "cooccurring": order[cooccurs],
            "exclusive": order[~cooccurs],
        }
        return [by_source[source] for source in self._sources]


def _take_turns(queues: Iterable[Iterable[int]], used: set[int]) -> Iterator[int]:
    waiting = [iter(queue) for queue in queues]
    while waiting:
        queue = waiting.pop(0)
        for column in queue:
            if column not in used:
                used.add(column)
                yield column
                waiting.append(queue)
                break
