"""What rows are expected to lose by skipping a later stage.

Such a stage changes the answers of few held-out rows. A margin fitted to those would lie just above them, and
lose more on new rows than it promised. So the stage is modelled as a normally distributed change to each
candidate's log odds, which any held-out row could get.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, log_odds

_TINY = 1e-12
_ERROR_OF_ONE_ROW = 2.0
"""From n rows, a logistic weight has a standard error of at least 2 / √n, however small the weight is."""


class _Rivals(NamedTuple):
    """The candidates that could change an answer."""

    rows: np.ndarray
    columns: np.ndarray
    gain: np.ndarray
    """In right answers, if the change is right, times the probability of that."""
    loss: np.ndarray
    """The same if it is wrong, which is the larger, or the answer would be the other."""


def spread_of_change(
    before: np.ndarray, after: np.ndarray, recall: Recall, scored: np.ndarray | None = None
) -> float:
    """Its standard deviation for close rivals that the stage `scored`, with an allowance for few rows."""
    multi_label = recall.threshold is not None
    changes = log_odds(after, multi_label) - log_odds(before, multi_label)
    if not multi_label:
        changes -= changes[answers(before, None)][:, None]
    rivals = _rivals(before, recall)
    closeness = rivals.gain / rivals.loss * (1 if scored is None else scored[rivals.rows, rivals.columns])
    mean_square = closeness @ changes[rivals.rows, rivals.columns] ** 2 / (closeness.sum() or 1)
    # A calibrated change with a variance of v has a mean of ±v / 2.
    spread = math.sqrt(2 * math.sqrt(1 + mean_square) - 2)
    # A stage whose weight came out too low seems to change little.
    return spread + _ERROR_OF_ONE_ROW / math.sqrt(len(before))


def expected_losses(
    before: np.ndarray, recall: Recall, spread: float, margins: Sequence[float | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × margins: what is lost if only the candidates within it go on, and how many of those there are.

    Each rival is counted as if it were its row's only one, so the loss errs on the high side.
    """
    rivals = _rivals(before, recall)
    gap = np.log(rivals.loss / rivals.gain)
    # The mean of max(gain - loss, 0) after the change, by Margrabe's formula.
    worth = rivals.gain * ndtr(spread / 2 - gap / spread) - rivals.loss * ndtr(-spread / 2 - gap / spread)
    within = gap[:, None] <= [np.inf if each is None else each for each in margins]
    losses, counts = np.zeros((2, len(before), len(margins)))
    np.add.at(losses, rivals.rows, worth[:, None] * ~within)
    np.add.at(counts, rivals.rows, within)
    with_the_best = counts + (counts > 0) * (recall.threshold is None)
    return losses / max(before.sum(), 1), with_the_best


def _rivals(probabilities: np.ndarray, recall: Recall) -> _Rivals:
    shortlisted, threshold = recall.shortlist(probabilities), recall.threshold
    rows, columns = np.nonzero(
        shortlisted & ~answers(probabilities, None) if threshold is None else shortlisted
    )
    own = probabilities[rows, columns]
    if threshold is None:
        sides = own, probabilities.max(axis=1)[rows]
    else:
        sides = own * (1 - threshold), (1 - own) * threshold
    return _Rivals(rows, columns, *np.sort(sides, axis=0).clip(min=_TINY))
