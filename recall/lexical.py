"""The lexical scorer: a linear model on character n-grams of the whole text and of single fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from paircore.records import Record
from paircore.settings import Settings
from recall.lexical_features import MOST_NGRAMS, LexicalFeatures, all_cosines
from recall.scorer import Lessons, State
from recall.solvers import Margins, Solver, kernel_ridge, kernel_solver

_MOST_WEIGHTS = 60_000_000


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
        if _wants_margins(lessons, settings):
            (weights, bias), held_out = Margins(rows, lessons.multi_label, settings.seed).cross_fit(lessons)
        else:
            coefficients, held_out = kernel_ridge(all_cosines(rows), lessons, settings.lexical.ridge)
            weights, bias = rows.T @ coefficients, np.zeros(coefficients.shape[1])
        return cls(features, np.ascontiguousarray(weights), bias), held_out

    @staticmethod
    def solver(records: Sequence[Record], lessons: Lessons, settings: Settings) -> Solver:
        """What `fit` would do with `lessons`, for any samples of the records."""
        rows = _fit_features(records, lessons, settings)(records)
        if _wants_margins(lessons, settings):
            return Margins(rows, lessons.multi_label, settings.seed)
        return kernel_solver(all_cosines(rows), settings.lexical.ridge)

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


def _wants_margins(lessons: Lessons, settings: Settings) -> bool:
    """Where most rows lack any one label, a margin does better than least squares."""
    return lessons.multi_label or lessons.given > settings.recall.kernel_rows
