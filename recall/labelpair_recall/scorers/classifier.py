"""The classifier scorer: the mean probability that several fine-tuned folds give each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit, softmax

from labelpair_recall.features.views import View
from labelpair_recall.scorers.base import State
from paircore.records import Record

_LEAST_PROBABILITY = 1e-5
_LOG_SCALE = 10.0


@dataclass(frozen=True)
class ClassifierScorer:
    kind: ClassVar[str] = "classifier"
    version: ClassVar[int] = 1

    view: View
    folds: int
    multi_label: bool
    untaught: list[int]
    """The columns of the labels that had no examples."""

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        def mean_of_folds(logits: np.ndarray) -> np.ndarray:
            return probabilities_of(logits.reshape(len(logits), self.folds, -1), self.multi_label).mean(
                axis=1
            )

        return as_scores(self.view.read(records, then=mean_of_folds), self.multi_label, self.untaught)

    def state(self) -> State:
        values = {name: getattr(self, name) for name in ("folds", "multi_label", "untaught")}
        return values | {"view": self.view.entry}, {}


def probabilities_of(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    logits = logits.astype(np.float64)
    return expit(logits) if multi_label else softmax(logits, axis=-1)


def as_scores(probabilities: np.ndarray, multi_label: bool, untaught: list[int]) -> np.ndarray:
    """Logs, which add up in a fusion as they should, brought to about the other scorers' range of 0 to 1."""
    probabilities = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if len(untaught) < probabilities.shape[1]:  # Never having seen a label is no evidence against it.
        probabilities[:, untaught] = np.delete(probabilities, untaught, axis=1).mean(axis=1, keepdims=True)
    return 0.5 + logit(probabilities) / _LOG_SCALE if multi_label else 1 + np.log(probabilities) / _LOG_SCALE
