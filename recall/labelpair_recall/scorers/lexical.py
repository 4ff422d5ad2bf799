"""The lexical scorer: a linear model on character n-grams of the whole text and of single fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from labelpair_recall.features.lexical import MOST_NGRAMS, LexicalFeatures, all_cosines
from labelpair_recall.scorers.base import State, TrainingSet
from labelpair_recall.solvers import LinearSvm, Primal, Sgd, Solver, kernel_ridge, kernel_solver
from paircore.records import Record
from paircore.settings.schema import Settings

_MOST_WEIGHTS = 60_000_000
_MOST_CELLS_FOR_MARGINS = 2_000_000


@dataclass(frozen=True)
class LexicalScorer:
    kind: ClassVar[str] = "lexical"
    version: ClassVar[int] = 1

    features: LexicalFeatures
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, training_set: TrainingSet, settings: Settings) -> tuple["LexicalScorer", np.ndarray]:
        features = _fit_features(training_set.records, training_set, settings)
        rows = features(training_set.records)
        if primal := _primal(rows, training_set, settings):
            (weights, bias), held_out = primal.cross_fit(training_set)
        else:
            coefficients, held_out = kernel_ridge(all_cosines(rows), training_set, settings.lexical.ridge)
            weights, bias = rows.T @ coefficients, np.zeros(coefficients.shape[1])
        return cls(features, np.ascontiguousarray(weights), bias), held_out

    @staticmethod
    def solver(records: Sequence[Record], training_set: TrainingSet, settings: Settings) -> Solver:
        """What `fit` would do with `training_set`, for any samples of the records."""
        rows = _fit_features(records, training_set, settings)(records)
        return _primal(rows, training_set, settings) or kernel_solver(
            all_cosines(rows), settings.lexical.ridge
        )

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return self.features(records) @ self.weights + self.bias

    def state(self) -> State:
        values, arrays = self.features.state()
        return values, arrays | {"weights": self.weights, "bias": self.bias}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LexicalScorer":
        return cls(LexicalFeatures.restore(values, arrays), arrays["weights"], arrays["bias"])


def _fit_features(
    records: Sequence[Record], training_set: TrainingSet, settings: Settings
) -> LexicalFeatures:
    return LexicalFeatures.fit(
        records, settings, min(MOST_NGRAMS, _MOST_WEIGHTS // training_set.targets.shape[1])
    )


def _primal(rows: sparse.csr_matrix, training_set: TrainingSet, settings: Settings) -> Primal | None:
    """`None` where kernel ridge serves. If most rows lack any one label, a margin does better."""
    large = training_set.given > settings.recall.kernel_rows
    if large and training_set.given * training_set.targets.shape[1] > _MOST_CELLS_FOR_MARGINS:
        return Sgd(rows, training_set.multi_label, settings.seed)
    return (
        LinearSvm(rows, training_set.multi_label, settings.seed)
        if large or training_set.multi_label
        else None
    )
