"""The classifier scorer: the mean probability that several fine-tuned folds give each label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from labelpair_recall.features.views import View
from labelpair_recall.scorers.base import Scorer, State
from paircore.records import Record

_LEAST_PROBABILITY = 1e-5
_LOG_SCALE = 10.0


@dataclass(frozen=True)
class ClassifierScorer(Scorer):
    """Fine-tuned heads in an ONNX graph. Fitting them needs torch, so the cascade's trainer adds them."""

    kind = "classifier"

    view: View
    folds: int
    multi_label: bool
    zero_shot: list[int]
    """The columns of the labels that had no examples."""

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        def mean_of_folds(logits: np.ndarray) -> np.ndarray:
            by_fold = logits.reshape(len(logits), self.folds, -1)
            return probabilities_of(by_fold, self.multi_label).mean(axis=1)

        return as_scores(self.view.read(records, then=mean_of_folds), self.multi_label, self.zero_shot)

    def state(self) -> State:
        values = {"folds": self.folds, "multi_label": self.multi_label, "untaught": self.zero_shot}
        return values | {"view": self.view.entry}, {}


def probabilities_of(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    logits = logits.astype(np.float64)
    return expit(logits) if multi_label else softmax(logits, axis=-1)


def as_scores(probabilities: np.ndarray, multi_label: bool, zero_shot: list[int]) -> np.ndarray:
    """Logs, which add up in a fusion as they should, brought to about the other scorers' range of 0 to 1."""
    probabilities = probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if len(zero_shot) < probabilities.shape[1]:  # Never having seen a label is no evidence against it.
        probabilities[:, zero_shot] = np.delete(probabilities, zero_shot, axis=1).mean(axis=1, keepdims=True)
    return 0.5 + logit(probabilities) / _LOG_SCALE if multi_label else 1 + np.log(probabilities) / _LOG_SCALE
