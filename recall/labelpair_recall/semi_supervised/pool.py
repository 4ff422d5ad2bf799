"""The unlabelled texts that training learns from."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from labelpair_recall.features.text_index import TextIndex
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import group_numbers

_MOST_KERNEL_ROWS, _FEWEST_ALLOWED = 16_000, 4000
_COMPARED = 2000
_MIN_TEXTS = 50


def most_rows(labelled: int, settings: Settings) -> int:
    """How much of a pool is used. Kernels grow with the square of the labelled rows and the pool together."""
    in_kernels = labelled if labelled <= settings.recall.kernel_rows else 0
    return min(settings.unlabeled.most_rows, max(_MOST_KERNEL_ROWS - in_kernels, _FEWEST_ALLOWED))


def working_set(pool: Sequence[Record], records: Sequence[Record], settings: Settings) -> list[Record]:
    """The pool or, if that is too large, the part of it nearest to the labelled texts. In random order."""
    random = np.random.default_rng(settings.seed)
    rows = random.permutation(len(pool))
    if len(pool) > (most := most_rows(len(records), settings)):
        _, similarities = TextIndex.fit(_some(records, _COMPARED, random), settings).nearest(pool, 1)
        rows = rows[np.sort(np.argsort(-similarities[rows, 0], kind="stable")[:most])]
    return [pool[row] for row in rows.tolist()]


def domain_similarity(pool: Sequence[Record], records: Sequence[Record], settings: Settings) -> float | None:
    """How near half the labelled texts come to the pool, as a share of how near they come to the other half.

    The halves share no group, whose texts are unusually alike. `None` if there are too few texts to tell.
    """
    random = np.random.default_rng(settings.seed)
    groups = group_numbers(records)
    is_first = random.permutation(len(groups))[groups] % 2 == 0
    first, second = (list(compress(records, mask)) for mask in (is_first, ~is_first))
    size = min(len(pool), len(first), len(second), _COMPARED)
    if size < _MIN_TEXTS:
        return None
    queries = _some(first, size, random)
    to_own, to_pool = (
        np.median(TextIndex.fit(_some(texts, size, random), settings).nearest(queries, 1)[1])
        for texts in (second, pool)
    )
    return float(to_pool / to_own) if to_own else None


def _some(records: Sequence[Record], count: int, random: np.random.Generator) -> list[Record]:
    return [records[row] for row in random.permutation(len(records))[:count].tolist()]
