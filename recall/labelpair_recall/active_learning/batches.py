"""One round's texts: a random sample, which the model can be checked on, spread among the picked ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from labelpair_recall.active_learning.selection import EncodedPool, Learner, pick
from labelpair_recall.active_learning.uncertainty import Strategy
from paircore.records import Record

RANDOM_SHARE = 0.2


def random_batch(
    records: Sequence[Record], count: int, seed: int, tagged_groups: Collection[str | None] = ()
) -> list[Record]:
    """A uniform sample, marked as such. A group gives a second row only once all have given one."""
    rows, _ = _shuffled(records, tagged_groups, np.random.default_rng([seed, 0]))
    return [replace(records[row], sampling="random") for row in rows[:count].tolist()]


def mixed_batch(
    pool: EncodedPool,
    learner: Learner | None,
    count: int,
    strategy: Strategy,
    seed: int,
    tagged_groups: Collection[str | None] = (),
) -> EncodedPool:
    """The part of the pool to label next, in order. Each record's `sampling` says how it was chosen."""
    # Not the draw of `random_batch`, or a sample for checking would repeat this round's rows.
    rows, fresh = _shuffled(pool.records, tagged_groups, np.random.default_rng([seed, 1]))
    count = min(count, len(rows))
    drawn = round(RANDOM_SHARE * count)
    others = np.sort(rows[drawn : max(fresh, count)])
    is_random = np.zeros(count, dtype=bool)
    is_random[(2 * np.arange(drawn) + 1) * count // (2 * drawn or 1)] = True
    order = np.empty(count, dtype=np.int64)
    order[is_random] = rows[:drawn]
    order[~is_random] = others[pick(pool.part(others), learner, count - drawn, strategy, seed)]
    chosen = pool.part(order)
    marked = [
        replace(record, sampling="random" if own else "picked")
        for record, own in zip(chosen.records, is_random, strict=True)
    ]
    return replace(chosen, records=marked)


def _shuffled(
    records: Sequence[Record], tagged_groups: Collection[str | None], rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The rows in random order, and how many of them, at the front, are the first of a group with no tag."""
    met = set(tagged_groups)
    firsts: list[int] = []
    later: list[int] = []
    for row in rng.permutation(len(records)).tolist():
        group = records[row].group
        (later if group is not None and group in met else firsts).append(row)
        met.add(group)
    return np.array(firsts + later, dtype=np.int64), len(firsts)
