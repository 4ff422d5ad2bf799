"""Judging an ONNX graph by how far its answers are from torch's."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, softmax

from labelpair_recall.features.standardiser import Standardiser, unit_rows
from paircore.errors import ModelError

_MOST_PROBABILITY_CHANGE = 0.05
_MOST_DECISIONS_CHANGED = 0.1
_CLEAR_LEAD = 0.2
_MOST_SIMILARITY_CHANGE = 0.1
_FEWEST_TEXTS_TO_STANDARDISE = 4


def check_logits(found: Sequence[np.ndarray], expected: Sequence[np.ndarray], *, competing: bool) -> None:
    """Each row has the logits of one text's labels. If they are `competing`, just one of them is right."""
    _check_finite(found)
    changes, overturned = [], []
    for own, reference in zip(found, expected, strict=True):
        ours, theirs = _probabilities(own, competing), _probabilities(reference, competing)
        changes.append(np.abs(ours - theirs).max())
        # A near tie may go either way in any precision.
        behind = theirs.max(axis=1) - theirs[np.arange(len(ours)), ours.argmax(axis=1)]
        overturned.append((behind >= _CLEAR_LEAD).any())
    if not np.mean(changes) <= _MOST_PROBABILITY_CHANGE:
        raise ModelError(
            f"it changes a text's probabilities by {np.mean(changes):.3f} on average, "
            f"and {_MOST_PROBABILITY_CHANGE} is the most allowed"
        )
    if np.mean(overturned) > _MOST_DECISIONS_CHANGED:
        raise ModelError(f"it changes a clear decision for {sum(overturned)} of {len(overturned)} texts")


def check_features(found: np.ndarray, expected: np.ndarray) -> None:
    """By the cosines that recall works with, in which what all texts share counts for nothing."""
    _check_finite([found])
    few = len(expected) < _FEWEST_TEXTS_TO_STANDARDISE
    standardiser = unit_rows if few else Standardiser.fit(expected)
    ours, theirs = standardiser(found), standardiser(expected)
    change = np.abs((ours - theirs) @ theirs.T).max(axis=1).mean()
    if not change <= _MOST_SIMILARITY_CHANGE:
        raise ModelError(
            f"it changes the similarities between texts by {change:.3f} on average, "
            f"and {_MOST_SIMILARITY_CHANGE} is the most allowed"
        )


def _probabilities(logits: np.ndarray, competing: bool) -> np.ndarray:
    """Decisions × outcomes: one choice among the labels, or a no and a yes for each."""
    if competing and len(logits) > 1:
        return softmax(logits)[None]
    return np.stack([expit(-logits), expit(logits)], axis=1)


def _check_finite(rows: Sequence[np.ndarray]) -> None:
    if not all(np.isfinite(row).all() for row in rows):
        raise ModelError("its results are not finite")
