"""The encoder scorer: ridge on a frozen encoder's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from paircore.records import Record
from paircore.settings import Settings
from recall.scorer import Lessons, State
from recall.solvers import kernel_ridge, primal_ridge


@dataclass(frozen=True)
class EncoderScorer:
    kind: ClassVar[str] = "encoder"
    version: ClassVar[int] = 1

    mean: np.ndarray
    spread: np.ndarray
    features: np.ndarray
    """The training rows', as the encoder gave them."""
    weights: np.ndarray
    bias: np.ndarray
    sharpness: float | None
    """Of the kernel exp(sharpness × (cosine − 1)). `None` for a set so large that the scorer is linear."""

    @classmethod
    def fit(
        cls, lessons: Lessons, encoded: np.ndarray, settings: Settings
    ) -> tuple["EncoderScorer", np.ndarray]:
        mean, spread = encoded.mean(axis=0), encoded.std(axis=0)
        # A few rows say little about one channel's spread, so each is pulled towards the usual one.
        spread = spread + spread.mean() / len(encoded) ** 0.5 + 1e-6
        rows, options = _directions(encoded, mean, spread), settings.encoder
        if len(rows) > settings.recall.kernel_rows:
            (weights, bias), held_out = primal_ridge(rows, lessons, options.ridge, settings.seed)
            return cls(mean, spread, encoded, weights, bias, None), held_out
        weights, held_out = kernel_ridge(_kernel(rows, rows, options.sharpness), lessons, options.ridge)
        return cls(mean, spread, encoded, weights, np.zeros(weights.shape[1]), options.sharpness), held_out

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        assert encoded is not None
        # In float32, the way a product is split over a batch would show in the sixth digit of a score.
        rows = _directions(encoded.astype(np.float64), self.mean, self.spread)
        if self.sharpness is not None:
            rows = _kernel(rows, self._training_rows, self.sharpness)
        return rows @ self.weights + self.bias

    @cached_property
    def _training_rows(self) -> np.ndarray:
        return _directions(self.features, self.mean, self.spread).astype(np.float64)

    def state(self) -> State:
        names = ("mean", "spread", "features", "weights", "bias")
        return {"sharpness": self.sharpness}, {name: getattr(self, name) for name in names}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "EncoderScorer":
        return cls(**arrays, sharpness=values["sharpness"])


def _directions(encoded: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    rows = (encoded - mean) / spread
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def _kernel(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    kernel = rows @ others.T
    kernel -= 1
    kernel *= sharpness
    return np.exp(kernel, out=kernel)
