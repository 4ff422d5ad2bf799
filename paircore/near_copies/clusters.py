"""Sets of near copies among many texts, in time that is about linear in their number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paircore.near_copies.signatures import BANDS, Signatures

_NEIGHBOURS = 3
"""How many of the texts with its key each is compared with, since boilerplate gives thousands one key."""
_SLACK_OF_LEADERS = 0.15
"""Two sets are joined only if their leaders are all but near copies, or a chain of edits could join any."""
_MOST_VERSIONS = 8, 50
"""A quarter of the texts, within these bounds. A set of more distinct texts shares boilerplate."""
_THRESHOLD_IN_BOILERPLATE = 0.9
_MOST_REMEMBERED = 32
_remembered: dict[tuple[int, int], np.ndarray] = {}


def copy_leaders(texts: Sequence[str]) -> list[int]:
    """For each text, the row that stands for its set. A training asks many times for the same texts."""
    key = len(texts), hash(tuple(texts))
    if (leaders := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        leaders = _remembered[key] = cluster(Signatures.of(texts))[0]
    return list(leaders.tolist())


def cluster(signatures: Signatures) -> tuple[np.ndarray, Signatures]:
    """Each text's leader, and the signatures with a higher threshold for texts that share boilerplate."""
    leaders = _leaders(signatures)
    distinct = np.unique(signatures.digests, return_index=True)[1]
    versions = np.bincount(leaders[distinct], minlength=len(leaders))[leaders]
    if not (in_boilerplate := versions > np.clip(len(distinct) // 4, *_MOST_VERSIONS)).any():
        return leaders, signatures
    raised = np.where(in_boilerplate, np.float32(_THRESHOLD_IN_BOILERPLATE), signatures.thresholds)
    signatures = replace(signatures, thresholds=raised)
    return _leaders(signatures), signatures


def _leaders(signatures: Signatures) -> np.ndarray:
    _, first, inverse = np.unique(signatures.digests, return_index=True, return_inverse=True)
    leaders = np.where(signatures.digests, first[inverse], np.arange(len(inverse)))
    rows = first[signatures.thresholds[first] <= 1]
    keys, sizes = signatures.band_keys(rows), [1] * len(leaders)
    for band in range(BANDS):
        # The next band's key brings the most alike together.
        order = np.lexsort((keys[:, (band + 1) % BANDS], keys[:, band]))
        sorted_rows, sorted_keys = rows[order], keys[order, band]
        for gap in range(1, _NEIGHBOURS + 1):
            places = np.flatnonzero(sorted_keys[gap:] == sorted_keys[:-gap])
            ones, others = sorted_rows[places], sorted_rows[places + gap]
            are_apart = leaders[ones] != leaders[others]
            ones, others = ones[are_apart], others[are_apart]
            are_near = signatures.margin(ones, signatures, others) >= 0
            if are_near.any():
                leaders = _joined(leaders, sizes, ones[are_near], others[are_near], signatures)
    return leaders


def _joined(
    leaders: np.ndarray, sizes: list[int], ones: np.ndarray, others: np.ndarray, signatures: Signatures
) -> np.ndarray:
    """Union-find, in which the larger set keeps its leader."""
    above = leaders.tolist()
    for one, other in zip(ones.tolist(), others.tolist(), strict=True):
        large, small = sorted((root(above, one), root(above, other)), key=lambda row: -sizes[row])
        least = signatures.thresholds[large] - _SLACK_OF_LEADERS
        if large != small and signatures.similarity_of(large, small) >= least:
            above[small] = large
            sizes[large] += sizes[small]
    return roots(above)


def root(above: list[int], row: int) -> int:
    while above[row] != row:
        above[row] = above[above[row]]
        row = above[row]
    return row


def roots(above: list[int]) -> np.ndarray:
    found = np.array(above, dtype=np.int64)
    while (found != (higher := found[found])).any():
        found = higher
    return found
