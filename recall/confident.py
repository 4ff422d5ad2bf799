"""Confident learning: which labels the out-of-fold chances contradict."""

import numpy as np


def suspect_rows(chances: np.ndarray, targets: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """A mask of the rows that are taken for mislabelled. Both arrays are rows × labels.

    A label's bar is its mean chance on the rows that carry it, so a label that is hard to learn is not
    blamed for low chances. A row is a suspect if it clears the bar of a likelier answer than its own.
    """
    clears = chances >= _bars(chances, targets)
    if multi_label:
        clearly_not = 1 - chances >= _bars(1 - chances, ~targets)
        wrong = np.where(targets, clearly_not & (chances < 0.5), clears & (chances > 0.5))
        return wrong.sum(axis=1) > 0
    own = (chances * targets).sum(axis=1, keepdims=True)
    return (clears & (chances > own)).any(axis=1) & ~(clears & targets).any(axis=1) & targets.any(axis=1)


def _bars(chances: np.ndarray, carries: np.ndarray) -> np.ndarray:
    """A label that no row carries has a bar that can't be cleared."""
    counts = carries.sum(axis=0)
    # The mean of equal chances can round to just above them.
    return np.where(counts > 0, (chances * carries).sum(axis=0) / np.maximum(counts, 1) - 1e-6, np.inf)
