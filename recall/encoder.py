"""The encoder scorer: ridge on a frozen encoder's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from paircore.records import Record
from paircore.settings import Settings
from recall.directions import Directions, unit_rows
from recall.neighbourhood import Neighbourhood
from recall.scorer import Lessons, State
from recall.solvers import DenseRidge, Solver, kernel_ridge, kernel_solver


@dataclass(frozen=True)
class EncoderScorer:
    kind: ClassVar[str] = "encoder"
    version: ClassVar[int] = 2

    directions: Directions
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
        lessons: Lessons,
        encoded: np.ndarray,
        settings: Settings,
        neighbourhood: Neighbourhood | None = None,
    ) -> tuple["EncoderScorer", np.ndarray]:
        directions, pulls, rows = _prepared(lessons.records, encoded, neighbourhood)
        options, sharpness = settings.encoder, None
        if lessons.given > settings.recall.kernel_rows:
            (weights, bias), held_out = DenseRidge(rows, options.ridge, settings.seed).cross_fit(lessons)
        else:
            sharpness = options.sharpness
            weights, held_out = kernel_ridge(_kernel(rows, rows, sharpness), lessons, options.ridge)
            bias = np.zeros(weights.shape[1])
        return cls(directions, encoded, weights, bias, sharpness, neighbourhood, pulls), held_out

    @staticmethod
    def solver(
        records: Sequence[Record],
        encoded: np.ndarray,
        lessons: Lessons,
        settings: Settings,
        neighbourhood: Neighbourhood | None,
    ) -> Solver:
        """What `fit` would do with `lessons`, for any samples of the records."""
        rows, options = _prepared(records, encoded, neighbourhood)[2], settings.encoder
        if lessons.given > settings.recall.kernel_rows:
            return DenseRidge(rows, options.ridge, settings.seed)
        return kernel_solver(_kernel(rows, rows, options.sharpness), options.ridge)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        assert encoded is not None
        pulls = self.neighbourhood.pulls(records) if self.neighbourhood else None
        # In float32, the way a product is split over a batch would show in the sixth digit of a score.
        rows = _pulled(self.directions(encoded.astype(np.float64)), pulls)
        if self.sharpness is not None:
            rows = _kernel(rows, self._training_rows, self.sharpness)
        return rows @ self.weights + self.bias

    @cached_property
    def _training_rows(self) -> np.ndarray:
        return _pulled(self.directions(self.features), self.pulls).astype(np.float64)

    def state(self) -> State:
        values: dict[str, Any] = {"sharpness": self.sharpness}
        arrays = {"mean": self.directions.mean, "spread": self.directions.spread}
        arrays |= {name: getattr(self, name) for name in ("features", "weights", "bias")}
        if self.neighbourhood and self.pulls is not None:
            values["neighbourhood"], own = self.neighbourhood.state()
            arrays |= own | {"pulls": self.pulls}
        return values, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "EncoderScorer":
        directions, stored = Directions(arrays["mean"], arrays["spread"]), values.get("neighbourhood")
        return cls(
            directions,
            arrays["features"],
            arrays["weights"],
            arrays["bias"],
            values["sharpness"],
            stored and Neighbourhood.restore(stored, arrays, directions),
            arrays.get("pulls"),
        )


def _prepared(
    records: Sequence[Record], encoded: np.ndarray, neighbourhood: Neighbourhood | None
) -> tuple[Directions, np.ndarray | None, np.ndarray]:
    directions = neighbourhood.directions if neighbourhood else Directions.fit(encoded)
    pulls = neighbourhood.pulls(records) if neighbourhood else None
    return directions, pulls, _pulled(directions(encoded), pulls)


def _pulled(rows: np.ndarray, pulls: np.ndarray | None) -> np.ndarray:
    return rows if pulls is None else unit_rows(rows + pulls)


def _kernel(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    kernel = rows @ others.T
    kernel -= 1
    kernel *= sharpness
    return np.exp(kernel, out=kernel)
