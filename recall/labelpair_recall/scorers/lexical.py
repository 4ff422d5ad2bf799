"""The lexical scorer: a linear model on character n-grams of the whole text and of single fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelpair_recall.features.lexical import MOST_NGRAMS, LexicalFeatures
from labelpair_recall.scorers.base import LinearScorer, Solver, State, ZeroShotPrior
from labelpair_recall.solvers import sparse_cross_fit, sparse_solver
from labelpair_recall.training_set import TrainingSet
from paircore.records import Record
from paircore.settings.schema import Settings

_MOST_WEIGHTS = 60_000_000
_VOTE_SHARPNESS = 0.3
"""Shared n-grams have a long tail, in which one neighbour would outvote all the others."""


@dataclass(frozen=True)
class LexicalScorer(LinearScorer):
    """Ridge, a linear SVM or SGD on character n-gram TF-IDF. Every model has it."""

    kind = "lexical"
    reads = "words"
    zero_shot_prior = ZeroShotPrior(1, 1, 0.08, 0.25)

    features: LexicalFeatures

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        features = _fit_features(training_set.records, training_set, settings)
        (weights, bias), held_out = sparse_cross_fit(features(training_set.records), training_set, settings)
        return cls(weights, bias, features), held_out

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        records = [*training_set.records, *pool]
        rows = _fit_features(records, training_set, settings)(records)
        return sparse_solver(rows, training_set, settings)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return self.features(records) @ self.weights + self.bias

    def similarity_features(self, training_set: TrainingSet) -> tuple[sparse.csr_matrix, float]:
        return self.features(training_set.records), _VOTE_SHARPNESS

    def state(self) -> State:
        values, arrays = self.features.state()
        return values, arrays | {"weights": self.weights, "bias": self.bias}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["weights"], arrays["bias"], LexicalFeatures.restore(values, arrays))


def _fit_features(
    records: Sequence[Record], training_set: TrainingSet, settings: Settings
) -> LexicalFeatures:
    most = min(MOST_NGRAMS, _MOST_WEIGHTS // training_set.targets.shape[1])
    return LexicalFeatures.fit(records, settings, most)
