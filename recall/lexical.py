"""The lexical scorer: a linear model on character n-grams of the whole text and of single fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from paircore.records import Record
from paircore.settings import Settings
from recall.descent import Descent
from recall.lexical_features import MOST_NGRAMS, LexicalFeatures, all_cosines
from recall.scorer import Lessons, State
from recall.solvers import Margins, Primal, Solver, kernel_ridge, kernel_solver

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
    def fit(cls, lessons: Lessons, settings: Settings) -> tuple["LexicalScorer", np.ndarray]:
        features = _fit_features(lessons.records, lessons, settings)
        rows = features(lessons.records)
        if primal := _primal(rows, lessons, settings):
            (weights, bias), held_out = primal.cross_fit(lessons)
        else:
            coefficients, held_out = kernel_ridge(all_cosines(rows), lessons, settings.lexical.ridge)
            weights, bias = rows.T @ coefficients, np.zeros(coefficients.shape[1])
        return cls(features, np.ascontiguousarray(weights), bias), held_out

    @staticmethod
    def solver(records: Sequence[Record], lessons: Lessons, settings: Settings) -> Solver:
        """What `fit` would do with `lessons`, for any samples of the records."""
        rows = _fit_features(records, lessons, settings)(records)
        return _primal(rows, lessons, settings) or kernel_solver(all_cosines(rows), settings.lexical.ridge)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return self.features(records) @ self.weights + self.bias

    def state(self) -> State:
        values, arrays = self.features.state()
        return values, arrays | {"weights": self.weights, "bias": self.bias}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LexicalScorer":
        return cls(LexicalFeatures.restore(values, arrays), arrays["weights"], arrays["bias"])


def _fit_features(records: Sequence[Record], lessons: Lessons, settings: Settings) -> LexicalFeatures:
    return LexicalFeatures.fit(records, settings, min(MOST_NGRAMS, _MOST_WEIGHTS // lessons.targets.shape[1]))


def _primal(rows: sparse.csr_matrix, lessons: Lessons, settings: Settings) -> Primal | None:
    """`None` where kernel ridge serves. If most rows lack any one label, a margin does better."""
    large = lessons.given > settings.recall.kernel_rows
    if large and lessons.given * lessons.targets.shape[1] > _MOST_CELLS_FOR_MARGINS:
        return Descent(rows, lessons.multi_label, settings.seed)
    return Margins(rows, lessons.multi_label, settings.seed) if large or lessons.multi_label else None
