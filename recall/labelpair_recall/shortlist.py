"""From probabilities to a shortlist of candidates and to an answer, and fitting the threshold of each."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from paircore.settings.schema import RecallSettings

_TINY = 1e-9


def ranks(probabilities: np.ndarray) -> np.ndarray:
    """Each label's rank in its row, from 0."""
    return np.argsort(np.argsort(-probabilities, axis=1, kind="stable"), axis=1)


@dataclass(frozen=True)
class Shortlist:
    """Chooses the candidates for reranking: the labels whose probability reaches `min_score`.

    A row keeps at least its `fewest` best labels, and at most its `most` best.
    """

    min_score: float
    fewest: int
    most: int

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        """A rows × labels mask of the candidates."""
        rank = ranks(probabilities)
        return ((probabilities >= self.min_score) | (rank < self.fewest)) & (rank < self.most)

    @classmethod
    def fit(
        cls, probabilities: np.ndarray, targets: np.ndarray, settings: RecallSettings, *, multi_label: bool
    ) -> "Shortlist":
        """The highest `min_score` that keeps the target share of the true labels, or as near as can be."""
        fewest, most = 0 if multi_label else 2, settings.max_candidates
        if settings.min_score is not None:
            return cls(settings.min_score, fewest, most)
        rank = ranks(probabilities)
        kept_down_to = np.sort(np.where(rank < fewest, 1, probabilities)[targets & (rank < most)])[::-1]
        needed = min(int(np.ceil(settings.target * targets.sum())), len(kept_down_to))
        # However well the held-out rows went, a label with a fair probability stays a candidate.
        return cls(min(float(kept_down_to[needed - 1]), 0.1) if needed else 0.0, fewest, most)


def answers(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """A mask of the labels that reach the threshold or, without one, of each row's best label."""
    if threshold is not None:
        return probabilities >= threshold
    return np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1)[:, None]


def log_odds(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    return (logit if multi_label else np.log)(np.clip(probabilities, _TINY, 1 - _TINY))


def margins(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """How far each row is from another answer, in log odds."""
    odds = log_odds(probabilities, threshold is not None)
    if threshold is not None:
        return np.abs(odds - logit(threshold)).min(axis=1)
    return np.ptp(np.partition(odds, -2, axis=1)[:, -2:], axis=1)


def fit_multi_label_threshold(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """The multi-label decision threshold: half the best micro-F1 on these rows, kept within 0.1 to 0.5.

    For calibrated probabilities that threshold maximises micro-F1, and it is less noisy than the one that
    happens to do best on these rows. `paircascade.abstention` fits the thresholds for a target precision.
    """
    if not targets.any():
        return 0.5
    hits = np.cumsum(targets.ravel()[np.argsort(-probabilities, axis=None)])
    best_f1 = (2 * hits / (np.arange(1, len(hits) + 1) + targets.sum())).max()
    return float(np.clip(best_f1 / 2, 0.1, 0.5))
