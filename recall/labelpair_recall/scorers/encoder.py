"""The encoder scorer: ridge on a frozen encoder's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from labelpair_recall.features.standardiser import Standardiser, unit_rows
from labelpair_recall.features.text_index import Neighbourhood
from labelpair_recall.scorers.base import LinearScorer, Solver, State, ZeroShotPrior
from labelpair_recall.solvers import DenseRidge, kernel_ridge, kernel_solver
from labelpair_recall.training_set import TrainingSet
from paircore.onnx.tokens import MASK
from paircore.records import Record
from paircore.settings.schema import Settings

_VOTE_SHARPNESS = 0.75
_ROWS_AT_ONCE = 256
"""A whole chunk's arrays would each take tens of megabytes of fresh memory."""


@dataclass(frozen=True)
class EncoderScorer(LinearScorer):
    """Kernel ridge on the encoder's standardised features or, for a large training set, plain ridge."""

    kind = "encoder"
    version = 2
    # A name shares few n-grams with its texts, so the encoder has most of the weight.
    zero_shot_prior = ZeroShotPrior(4, 2, 0.12, 0.3)
    uses_neighbourhood = True

    standardiser: Standardiser
    features: np.ndarray
    """The training rows', as the encoder gave them."""
    sharpness: float | None
    """Of the kernel exp(sharpness × (cosine − 1)). `None` for a set so large that there is no kernel."""
    neighbourhood: Neighbourhood | None = None
    neighbour_means: np.ndarray | None = None
    """Of the training rows."""

    @classmethod
    def prior_for(cls, training_set: TrainingSet, settings: Settings) -> ZeroShotPrior:
        """A masked language model scores some names high for every text, and would give those to them all."""
        if MASK not in (settings.encoder.prompt or ""):
            return cls.zero_shot_prior
        if training_set.multi_label:
            return cls.zero_shot_prior._replace(weight_of_names=0.125, weight_of_texts=0.35)
        return cls.zero_shot_prior._replace(weight_of_names=1)

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        return encoded is not None

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        assert encoded is not None
        neighbourhood = training_set.neighbourhood
        standardiser, means, rows = _prepared(training_set.records, encoded, neighbourhood)
        options, sharpness = settings.encoder, None
        if training_set.given > settings.recall.kernel_rows:
            (weights, bias), held_out = DenseRidge(rows, options.ridge, settings.seed).cross_fit(training_set)
        else:
            sharpness = options.sharpness
            weights, held_out = kernel_ridge(_kernel(rows, rows, sharpness), training_set, options.ridge)
            bias = np.zeros(weights.shape[1])
        return cls(weights, bias, standardiser, encoded, sharpness, neighbourhood, means), held_out

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        assert encoded is not None
        records, options = [*training_set.records, *pool], settings.encoder
        rows = _prepared(records, encoded, training_set.neighbourhood)[2]
        if training_set.given > settings.recall.kernel_rows:
            return DenseRidge(rows, options.ridge, settings.seed)
        return kernel_solver(_kernel(rows, rows, options.sharpness), options.ridge)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        assert encoded is not None
        means = self.neighbourhood.means(records) if self.neighbourhood else None
        blocks = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(encoded) or 1, _ROWS_AT_ONCE))
        return np.concatenate(
            [self._score(encoded[own], None if means is None else means[own]) for own in blocks]
        )

    def _score(self, encoded: np.ndarray, means: np.ndarray | None) -> np.ndarray:
        # In float32, the way a product is split over a batch would show in the sixth digit of a score.
        rows = _smoothed(self.standardiser(encoded.astype(np.float64)), means)
        if self.sharpness is not None:
            rows = _kernel(rows, self._training_rows, self.sharpness)
        return rows @ self.weights + self.bias

    def similarity_features(self, training_set: TrainingSet) -> tuple[np.ndarray, float]:
        return self.standardiser(self.features), _VOTE_SHARPNESS

    @cached_property
    def _training_rows(self) -> np.ndarray:
        return _smoothed(self.standardiser(self.features), self.neighbour_means).astype(np.float64)

    def state(self) -> State:
        values: dict[str, Any] = {"sharpness": self.sharpness}
        arrays = {"mean": self.standardiser.mean, "spread": self.standardiser.spread}
        arrays |= {name: getattr(self, name) for name in ("features", "weights", "bias")}
        if self.neighbourhood and self.neighbour_means is not None:
            values["neighbourhood"], own = self.neighbourhood.state()
            arrays |= own | {"pulls": self.neighbour_means}
        return values, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        standardiser, stored = Standardiser(arrays["mean"], arrays["spread"]), values.get("neighbourhood")
        neighbourhood = stored and Neighbourhood.restore(stored, arrays, standardiser)
        weights, bias, features = (arrays[name] for name in ("weights", "bias", "features"))
        return cls(
            weights, bias, standardiser, features, values["sharpness"], neighbourhood, arrays.get("pulls")
        )


def _prepared(
    records: Sequence[Record], encoded: np.ndarray, neighbourhood: Neighbourhood | None
) -> tuple[Standardiser, np.ndarray | None, np.ndarray]:
    standardiser = neighbourhood.standardiser if neighbourhood else Standardiser.fit(encoded)
    means = neighbourhood.means(records) if neighbourhood else None
    return standardiser, means, _smoothed(standardiser(encoded), means)


def _smoothed(rows: np.ndarray, means: np.ndarray | None) -> np.ndarray:
    return rows if means is None else unit_rows(rows + means)


def _kernel(rows: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    kernel = rows @ others.T
    kernel -= 1
    kernel *= sharpness
    return np.exp(kernel, out=kernel)
