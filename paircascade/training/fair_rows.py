"""Which labelled rows are a fair sample of the texts to come, and so can show a precision."""

from collections.abc import Sequence

import numpy as np

from labelpair_recall.shortlist import answers
from paircascade.abstention.thresholds import confidence
from paircore.records import Record

_FEWEST_ROWS = 10
_SIGNIFICANCE = 0.01
_MOST_AUC = 0.57
"""How often a labelled row may be more confident than an unlabelled one. A fair sample has a half."""
_MOST_OVER_MEAN = 1.5
"""How many times as common as the mean the commonest label of an even pool can seem to a weak model."""


def fair_rows(
    records: Sequence[Record],
    dev: Sequence[Record],
    targets: np.ndarray,
    held_out: np.ndarray,
    pool: np.ndarray,
    threshold: float | None,
) -> np.ndarray:
    """A mask of the training `records` and then the dev rows. `held_out` and `pool` are probabilities.

    Rows of which it is not known how they were chosen count, unless they are plainly unlike the pool.
    """
    samplings = [record.sampling for record in records] + [record.sampling or "random" for record in dev]
    is_random = np.array([each == "random" for each in samplings], dtype=bool)
    unknown = np.array([each is None for each in samplings], dtype=bool)
    if min(unknown.sum(), len(pool)) >= _FEWEST_ROWS and (
        _are_easier(held_out[unknown], pool, threshold)
        or _are_a_quota(targets[unknown], answers(pool, threshold))
    ):
        return is_random
    return is_random | unknown


def _are_easier(labelled: np.ndarray, pool: np.ndarray, threshold: float | None) -> bool:
    """As clear examples are, chosen from an export that also has vague rows and noise."""
    from scipy.stats import mannwhitneyu

    ours, theirs = (confidence(each, answers(each, threshold)) for each in (labelled, pool))
    test = mannwhitneyu(ours, theirs, alternative="greater")
    return test.statistic > _MOST_AUC * len(ours) * len(theirs) and test.pvalue < _SIGNIFICANCE


def _are_a_quota(targets: np.ndarray, pool_answers: np.ndarray) -> bool:
    """The labels' counts are more even than chance would make them, and the pool's are not."""
    from scipy.stats import chisquare

    counts, found = (each.sum(axis=0)[targets.any(axis=0)] for each in (targets, pool_answers))
    if len(counts) < 2 or not found.any() or chisquare(counts).pvalue < 1 - _SIGNIFICANCE:
        return False
    return found.max() > _MOST_OVER_MEAN * found.mean() and chisquare(found).pvalue < _SIGNIFICANCE
