"""The title scorer: the encoder scorer on the title's features alone, which cost a few tokens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from labelpair_recall.scorers.base import Solver
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.training_set import TrainingSet
from paircore.records import Record
from paircore.settings.schema import Settings


class TitleScorer(EncoderScorer):
    """In a model that reads titles first, the second half of a row's features is its title's."""

    kind = "title"
    version = 1
    reads = "title"
    uses_neighbourhood = False

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        """Only an early exit needs it, which takes held-out rows."""
        return encoded is not None and bool(settings.encoder.titles_first and training_set.labelled)

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        return super().cross_fit(replace(training_set, neighbourhood=None), _titles(encoded), settings)

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        return super().solver(replace(training_set, neighbourhood=None), pool, _titles(encoded), settings)

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        """`encoded` may have the title's features alone."""
        assert encoded is not None
        return super().score(records, encoded[:, -self.features.shape[1] :])


def _titles(encoded: np.ndarray | None) -> np.ndarray:
    assert encoded is not None
    return encoded[:, encoded.shape[1] // 2 :]
