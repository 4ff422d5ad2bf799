"""Which of the labels that a text lacks to pair it with."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np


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
