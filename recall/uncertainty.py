"""How much a model stands to learn from a text's label."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import entr, softmax

from recall.fusion import Fusion

Strategy = Literal["least-confidence", "entropy", "committee"]

_NEIGHBOUR_SHARPNESS = 20.0
_LEAN_TO_RARE = 0.25


def least_confidence(chances: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """The chance that the likeliest answer is wrong."""
    return 1 - (np.maximum(chances, 1 - chances).prod(axis=1) if multi_label else chances.max(axis=1))


def entropy(chances: np.ndarray, *, multi_label: bool) -> np.ndarray:
    return (entr(chances) + (entr(1 - chances) if multi_label else 0)).sum(axis=1)


def disagreement(members: Sequence[np.ndarray], *, multi_label: bool) -> np.ndarray:
    """The chance that two members answer differently, if each draws its answer by its own chances."""

    def agreement(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (
            (one * other + (1 - one) * (1 - other)).prod(axis=1) if multi_label else (one * other).sum(axis=1)
        )

    return 1 - np.mean([agreement(*pair) for pair in combinations(members, 2)], axis=0)


def lone_chances(fusion: Fusion, evidence: np.ndarray) -> list[np.ndarray]:
    """Each scorer's chances, if it had all the weight."""
    alone = replace(fusion, weights=[sum(fusion.weights)])
    return [alone.chances(evidence[..., [scorer]]) for scorer in range(evidence.shape[-1])]


def neighbour_chances(places: np.ndarray, known_places: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The vote of the nearest labelled texts, so that even a lone scorer has someone to disagree with."""
    return np.minimum(softmax(_NEIGHBOUR_SHARPNESS * (places @ known_places.T), axis=1) @ targets, 1)


def rarity(chances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Above 1 for a text whose likely labels have fewer rows than the mean label, and else below."""
    lean = ((counts.mean() + 1) / (counts + 1)) ** _LEAN_TO_RARE
    return (chances @ lean + 1e-9) / (chances.sum(axis=1) + 1e-9)
