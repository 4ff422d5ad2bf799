"""How much a model stands to learn from a text's label."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import entr, softmax

from labelpair_recall.fusion import Fusion

Strategy = Literal["least-confidence", "entropy", "committee"]

_NEIGHBOUR_SHARPNESS = 20.0
_RARE_LABEL_POWER = 0.25


def least_confidence(probabilities: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """The probability that the likeliest answer is wrong."""
    if multi_label:
        return 1 - np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    return 1 - probabilities.max(axis=1)


def entropy(probabilities: np.ndarray, *, multi_label: bool) -> np.ndarray:
    return (entr(probabilities) + (entr(1 - probabilities) if multi_label else 0)).sum(axis=1)


def disagreement(members: Sequence[np.ndarray], *, multi_label: bool) -> np.ndarray:
    """The probability that two members answer differently, if each samples from its own distribution."""

    def agreement(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        both = one * other
        return (both + (1 - one) * (1 - other)).prod(axis=1) if multi_label else both.sum(axis=1)

    return 1 - np.mean([agreement(*pair) for pair in combinations(members, 2)], axis=0)


def lone_probabilities(fusion: Fusion, scores: np.ndarray) -> list[np.ndarray]:
    """Each scorer's probabilities, if it had all the weight."""
    alone = replace(fusion, weights=[sum(fusion.weights)])
    return [alone.probabilities(scores[..., [scorer]]) for scorer in range(scores.shape[-1])]


def neighbour_probabilities(embeddings: np.ndarray, known: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The vote of the nearest labelled texts, so that even a lone scorer makes a committee."""
    return np.minimum(softmax(_NEIGHBOUR_SHARPNESS * (embeddings @ known.T), axis=1) @ targets, 1)


def rare_label_weight(probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Above 1 for a text whose likely labels have fewer rows than the mean label, and else below."""
    weights = ((counts.mean() + 1) / (counts + 1)) ** _RARE_LABEL_POWER
    return (probabilities @ weights + 1e-9) / (probabilities.sum(axis=1) + 1e-9)
