"""What rows are expected to lose by skipping the reranker.

It has scored few held-out rows, and changed the answers of far fewer. A margin fitted to those would lie just
above them, and lose more on new rows than it promised. So it is modelled as a normally distributed change to
each candidate's log odds, which any held-out row could get.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, log_odds
from labelpair_rerank.fusion import RerankFusion
from paircascade.scores import RerankScores

_TINY = 1e-12
_ERROR_OF_ONE_ROW = 2.0
"""From a hundred rows the reranker's weight is good to a fifth, and too low a weight hides what it gains."""


class _Rivals(NamedTuple):
    """The candidates that could change an answer."""

    rows: np.ndarray
    columns: np.ndarray
    gain: np.ndarray
    """In right answers, if the change is right, times the probability of that."""
    loss: np.ndarray
    """The same if it is wrong, which is the larger, or recall would have made the change."""


def rerank_spread(held_out: RerankScores, rerank_fusion: RerankFusion, threshold: float | None) -> float:
    """The standard deviation of the change, for close rivals, with an allowance for how few rows show it."""
    recalled, shortlisted, multi_label = held_out.recalled, held_out.shortlisted, threshold is not None
    final = rerank_fusion.probabilities(recalled, shortlisted, held_out.logits)
    changes = log_odds(final, multi_label) - log_odds(recalled, multi_label)
    if not multi_label:
        changes -= changes[answers(recalled, None)][:, None]
    rivals = _rivals(recalled, shortlisted, threshold)
    closeness = rivals.gain / rivals.loss
    mean_square = closeness @ changes[rivals.rows, rivals.columns] ** 2 / (closeness.sum() or 1)
    # A calibrated change with a variance of v has a mean of ±v / 2.
    spread = math.sqrt(2 * math.sqrt(1 + mean_square) - 2)
    return max(spread * (1 + _ERROR_OF_ONE_ROW / math.sqrt(len(recalled))), _TINY)


def rerank_losses(
    recalled: np.ndarray, recall: Recall, spread: float, rerank_margins: Sequence[float | None]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × margins: what is lost against reranking everything, and how many candidates are reranked.

    Each rival is counted as if it were its row's only one, so the loss errs on the high side.
    """
    rivals = _rivals(recalled, recall.shortlist(recalled), recall.threshold)
    gap = np.log(rivals.loss / rivals.gain)
    # The mean of max(gain - loss, 0) after the change, by Margrabe's formula.
    worth = rivals.gain * ndtr(spread / 2 - gap / spread) - rivals.loss * ndtr(-spread / 2 - gap / spread)
    within = gap[:, None] <= [np.inf if each is None else each for each in rerank_margins]
    losses, counts = np.zeros((2, len(recalled), len(rerank_margins)))
    np.add.at(losses, rivals.rows, worth[:, None] * ~within)
    np.add.at(counts, rivals.rows, within)
    with_the_best = counts + (counts > 0) * (recall.threshold is None)
    return losses / max(recalled.sum(), 1), with_the_best


def _rivals(recalled: np.ndarray, shortlisted: np.ndarray, threshold: float | None) -> _Rivals:
    if threshold is None:
        rows, columns = np.nonzero(shortlisted & ~answers(recalled, None))
        sides = recalled[rows, columns], recalled.max(axis=1)[rows]
    else:
        rows, columns = np.nonzero(shortlisted)
        sides = recalled[rows, columns] * (1 - threshold), (1 - recalled[rows, columns]) * threshold
    return _Rivals(rows, columns, *np.sort(sides, axis=0).clip(min=_TINY))
