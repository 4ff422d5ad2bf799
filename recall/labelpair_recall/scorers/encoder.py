"""The encoder scorer: ridge on a frozen encoder's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from labelpair_recall.features.neighbourhood import Neighbourhood
from labelpair_recall.features.standardiser import Standardiser, unit_rows
from labelpair_recall.scorers.base import State, TrainingSet
from labelpair_recall.solvers import DenseRidge, Solver, kernel_ridge, kernel_solver
from paircore.records import Record
from paircore.settings.schema import Settings


@dataclass(frozen=True)
class EncoderScorer:
    kind: ClassVar[str] = "encoder"
    version: ClassVar[int] = 2

    standardiser: Standardiser
    features: np.ndarray
    """The training rows', as the encoder gave them."""
    weights: np.ndarray
    bias: np.ndarray
    sharpness: float | None
    """Of the kernel exp(sharpness × (cosine − 1)). `None` for a set so large that the scorer is linear."""
    neighbourhood: Neighbourhood | None = None
    pulls: np.ndarray | None = None
    """The neighbourhood's on the training rows."""

    @classmethod
    def fit(
        cls,
        training_set: TrainingSet,
        encoded: np.ndarray,
        settings: Settings,
        neighbourhood: Neighbourhood | None = None,
    ) -> tuple["EncoderScorer", np.ndarray]:
        standardiser, pulls, rows = _prepared(training_set.records, encoded, neighbourhood)
        options, sharpness = settings.encoder, None
        if training_set.given > settings.recall.kernel_rows:
            (weights, bias), held_out = DenseRidge(rows, options.ridge, settings.seed).cross_fit(training_set)
        else:
            sharpness = options.sharpness
            weights, held_out = kernel_ridge(_kernel(rows, rows, sharpness), training_set, options.ridge)
            bias = np.zeros(weights.shape[1])
        return cls(standardiser, encoded, weights, bias, sharpness, neighbourhood, pulls), held_out

    @staticmethod
    def solver(
        records: Sequence[Record],
        encoded: np.ndarray,
        training_set: TrainingSet,
        settings: Settings,
        neighbourhood: Neighbourhood | None,
    ) -> Solver:
        """What `fit` would do with `training_set`, for any samples of the records."""
        rows, options = _prepared(records, encoded, neighbourhood)[2], settings.encoder
        if training_set.given > settings.recall.kernel_rows:
            return DenseRidge(rows, options.ridge, settings.seed)
        return kernel_solver(_kernel(rows, rows, options.sharpness), options.ridge)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        assert encoded is not None
        pulls = self.neighbourhood.pulls(records) if self.neighbourhood else None
        # In float32, the way a product is split over a batch would show in the sixth digit of a score.
        rows = _pulled(self.standardiser(encoded.astype(np.float64)), pulls)
        if self.sharpness is not None:
            rows = _kernel(rows, self._training_rows, self.sharpness)
        return rows @ self.weights + self.bias

    @cached_property
    def _training_rows(self) -> np.ndarray:
        return _pulled(self.standardiser(self.features), self.pulls).astype(np.float64)

    def state(self) -> State:
        values: dict[str, Any] = {"sharpness": self.sharpness}
        arrays = {"mean": self.standardiser.mean, "spread": self.standardiser.spread}
        arrays |= {name: getattr(self, name) for name in ("features", "weights", "bias")}
        if self.neighbourhood and self.pulls is not None:
            values["neighbourhood"], own = self.neighbourhood.state()
            arrays |= own | {"pulls": self.pulls}
        return values, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "EncoderScorer":
        standardiser, stored = Standardiser(arrays["mean"], arrays["spread"]), values.get("neighbourhood")
        return cls(
            standardiser,
            arrays["features"],
            arrays["weights"],
            arrays["bias"],
            values["sharpness"],
            stored and Neighbourhood.restore(stored, arrays, standardiser),
            arrays.get("pulls"),
        )


def _prepared(
    records: Sequence[Record], encoded: np.ndarray, neighbourhood: Neighbourhood | None
) -> tuple[Standardiser, np.ndarray | None, np.ndarray]:
    standardiser = neighbourhood.standardiser if neighbourhood else Standardiser.fit(encoded)
    pulls = neighbourhood.pulls(records) if neighbourhood else None
    return standardiser, pulls, _pulled(standardiser(encoded), pulls)


def _pulled(rows: np.ndarray, pulls: np.ndarray | None) -> np.ndarray:
    return rows if pulls is None else unit_rows(rows + pulls)


def _kernel(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    kernel = rows @ others.T
    kernel -= 1
    kernel *= sharpness
    return np.exp(kernel, out=kernel)
