"""Confident learning: which labels the out-of-fold probabilities contradict."""

import numpy as np


def suspect_rows(probabilities: np.ndarray, targets: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """A mask of the rows that are taken for mislabelled. Both arrays are rows × labels.

    A label's threshold is its mean probability on the rows that carry it, so a hard label is not blamed for
    low probabilities. A row is a suspect if it reaches the threshold of a likelier answer than its own.
    """
    clears = probabilities >= _thresholds(probabilities, targets)
    if multi_label:
        clearly_not = 1 - probabilities >= _thresholds(1 - probabilities, ~targets)
        wrong = np.where(targets, clearly_not & (probabilities < 0.5), clears & (probabilities > 0.5))
        return wrong.sum(axis=1) > 0
    own = (probabilities * targets).sum(axis=1, keepdims=True)
    has_rival = (clears & (probabilities > own)).any(axis=1)
    return has_rival & ~(clears & targets).any(axis=1) & targets.any(axis=1)


def _thresholds(probabilities: np.ndarray, carries: np.ndarray) -> np.ndarray:
    """A label that no row carries has a threshold that can't be reached."""
    counts = carries.sum(axis=0)
    # The mean of equal probabilities can round to just above them.
    return np.where(counts > 0, (probabilities * carries).sum(axis=0) / np.maximum(counts, 1) - 1e-6, np.inf)
