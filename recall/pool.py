"""The unlabelled texts that training learns from."""

from collections.abc import Sequence

import numpy as np

from paircore.records import Record
from paircore.settings import Settings
from recall.text_index import TextIndex

_MOST_KERNEL_ROWS, _FEWEST_ALLOWED = 16_000, 4000
_COMPARED = 2000
_FEWEST_TO_JUDGE_BY = 100


def most_rows(labelled: int, settings: Settings) -> int:
    """How much of a pool is used. Kernels grow with the square of the labelled rows and the pool together."""
    in_kernels = labelled if labelled <= settings.recall.kernel_rows else 0
    return min(settings.unlabeled.most_rows, max(_MOST_KERNEL_ROWS - in_kernels, _FEWEST_ALLOWED))


def working_set(pool: Sequence[Record], records: Sequence[Record], settings: Settings) -> list[Record]:
    """The pool or, if that is too large, the part of it nearest to the labelled texts. In random order."""
    random = np.random.default_rng(settings.seed)
    rows = random.permutation(len(pool))
    if len(pool) > (most := most_rows(len(records), settings)):
        _, likeness = TextIndex.fit(_some(records, _COMPARED, random), settings).nearest(pool, 1)
        rows = rows[np.sort(np.argsort(-likeness[rows, 0], kind="stable")[:most])]
    return [pool[row] for row in rows.tolist()]


def kinship(pool: Sequence[Record], records: Sequence[Record], settings: Settings) -> float | None:
    """How near labelled texts come to the pool's, as a share of how near they come to as many of their own.

    `None` if there are too few texts to tell.
    """
    size, random = min(len(pool), len(records), _COMPARED), np.random.default_rng(settings.seed)
    if size < _FEWEST_TO_JUDGE_BY:
        return None
    own, others = _some(records, size, random), _some(pool, size, random)
    to_own, to_others = (
        np.median(TextIndex.fit(texts, settings).nearest(own, 1)[1]) for texts in (own, others)
    )
    return float(to_others / to_own) if to_own else None


def _some(records: Sequence[Record], count: int, random: np.random.Generator) -> list[Record]:
    return [records[row] for row in random.permutation(len(records))[:count].tolist()]
