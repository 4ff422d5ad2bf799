"""What a scorer is. A new one subclasses `BaseScorer`, and is entered in `registry`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from labelpair_recall.training_set import TrainingSet
from paircore.errors import ModelError
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds

FOLDS = 5

State = tuple[dict[str, Any], dict[str, np.ndarray]]
"""A fitted part as it is stored: plain JSON values, and arrays."""


@dataclass(frozen=True)
class Sample:
    """Some of a solver's rows, in rising order, with a target and a weight for each."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


Solver = Callable[[Sample], np.ndarray]
"""Learns from a sample of its rows, and scores them all."""


class ZeroShotPrior(NamedTuple):
    """A scorer's part in the fusion of a model that has no labelled row to fit one on."""

    weight_of_names: float
    """Where that of the n-grams is 1, after learning from the label table alone."""
    weight_of_texts: float
    """The same after learning from pseudo-labelled texts too."""
    midpoint_of_names: float
    """The score from which one of 20 labels is given."""
    midpoint_of_texts: float


class Scorer(ABC):
    """A fitted model that scores every label in one pass: about 1 for a label that fits, and 0 otherwise."""

    kind: str
    """Its name in the registry and in a model's manifest."""
    version = 1
    """Of its state. A model that has a higher one is refused."""
    reads: Literal["words", "title", "text"] = "text"
    """What it needs: no encoder, the title's features, or anything. Early exits use the first two kinds."""

    @abstractmethod
    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        """A records × labels array. `encoded` holds the encoder's features, if the model has an encoder."""

    @abstractmethod
    def state(self) -> State: ...

    def rescaled(self, gains: np.ndarray, shifts: np.ndarray) -> "Scorer":
        """A scorer whose score for each label is this one's times a gain, plus a shift."""
        return RescaledScorer(self, gains, shifts)

    def similarity_features(self, training_set: TrainingSet) -> tuple[Any, float] | None:
        """For `audit`'s vote of neighbours: the rows it learnt from as unit vectors, and a sharpness."""
        return None


class TrainableScorer(Scorer):
    """A scorer that recall fits by itself. This is what the registry holds."""

    zero_shot_prior = ZeroShotPrior(1, 1, 0.5, 0.5)
    uses_neighbourhood = False
    """Whether it reads `TrainingSet.neighbourhood`."""

    @classmethod
    def prior_for(cls, training_set: TrainingSet, settings: Settings) -> ZeroShotPrior:
        return cls.zero_shot_prior

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        """Whether it takes part in this training. It is asked before any pseudo-label is added."""
        return True

    @classmethod
    @abstractmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        """The scorer, and each record's out-of-fold scores. Those of label table rows are never read."""

    @classmethod
    @abstractmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        """For self-training. Its rows, like `encoded`'s, are the training set's and then the pool's."""

    @classmethod
    @abstractmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        """The scorer that gave this `state`."""


class BaseScorer(TrainableScorer):
    """The base class for a new scorer, which defines `kind`, `fit`, `score`, `state` and `restore`.

    Out-of-fold scores and self-training call `fit` on subsets. docs/internals/extending.md has an example.
    """

    @classmethod
    @abstractmethod
    def fit(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> Self:
        """There is at least one record, but a label may have none."""

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        targets, groups, rows = (
            training_set.targets,
            training_set.groups,
            np.arange(len(training_set.records)),
        )
        # The label table stays in every fold, since it may be all that describes a label.
        rows = rows[(rows < training_set.labelled) | (rows >= training_set.given)]
        folds = assign_folds(targets[rows], groups[rows], FOLDS, settings.seed)
        held_out = np.zeros(targets.shape)
        for fold in np.unique(folds):
            held = rows[folds == fold]
            if len(seen := np.flatnonzero(~np.isin(groups, groups[held]))):
                scorer = cls.fit(training_set.subset(seen), rows_of(encoded, seen), settings)
                held_out[held] = _checked_scores(scorer, training_set.subset(held), rows_of(encoded, held))
        return cls.fit(training_set, encoded, settings), held_out

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        no_targets = np.zeros((len(pool), training_set.targets.shape[1]), dtype=bool)
        whole = training_set.with_pseudo_labels(pool, no_targets, settings.unlabeled.true_weight)

        def solve(sample: Sample) -> np.ndarray:
            seen = replace(whole.subset(sample.rows), targets=sample.targets)
            return _checked_scores(cls.fit(seen, rows_of(encoded, sample.rows), settings), whole, encoded)

        return solve


@dataclass(frozen=True)
class LinearScorer(TrainableScorer):
    """A scorer that ends in weights and a bias, so that rescaling it costs nothing when predicting."""

    weights: np.ndarray
    bias: np.ndarray

    def rescaled(self, gains: np.ndarray, shifts: np.ndarray) -> Self:
        weights = self.weights * gains.astype(self.weights.dtype)
        return replace(self, weights=weights, bias=self.bias * gains + shifts)


class RescaledScorer(Scorer):
    """Any scorer with a gain and a shift for each label, which are stored among its own arrays."""

    _KEYS = ("rescaling.gains", "rescaling.shifts")

    def __init__(self, scorer: Scorer, gains: np.ndarray, shifts: np.ndarray) -> None:
        self.scorer, self.gains, self.shifts = scorer, gains, shifts
        self.kind, self.version, self.reads = scorer.kind, scorer.version, scorer.reads

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        return self.scorer.score(records, encoded) * self.gains + self.shifts

    def rescaled(self, gains: np.ndarray, shifts: np.ndarray) -> Scorer:
        return RescaledScorer(self.scorer, self.gains * gains, self.shifts * gains + shifts)

    def state(self) -> State:
        values, arrays = self.scorer.state()
        return values, arrays | dict(zip(self._KEYS, (self.gains, self.shifts), strict=True))

    @classmethod
    def restore(
        cls, scorer_class: type[TrainableScorer], values: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> Scorer:
        """The scorer, with its rescaling if one was stored."""
        scorer = scorer_class.restore(values, {key: arrays[key] for key in arrays if key not in cls._KEYS})
        return cls(scorer, *(arrays[key] for key in cls._KEYS)) if cls._KEYS[0] in arrays else scorer


def rows_of(encoded: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    return None if encoded is None else encoded[rows]


def _checked_scores(scorer: Scorer, rows: TrainingSet, encoded: np.ndarray | None) -> np.ndarray:
    scores = scorer.score(rows.records, encoded)
    if scores.shape != rows.targets.shape or not np.isfinite(scores).all():
        given = "NaN or infinity" if scores.shape == rows.targets.shape else f"the shape {scores.shape}"
        raise ModelError(
            f"The scorer {scorer.kind!r} gave {given}. Its `score` must give a finite number for each record "
            f"and label, {rows.targets.shape} here, even for a label that had no row to learn from."
        )
    return scores
