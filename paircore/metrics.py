"""Accuracy, F1 and calibration, counted a row at a time."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from math import pi, sqrt
from statistics import fmean
from typing import Any

import numpy as np

_STEPS = 100
_BINS = 10


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass
class ConfusionCounts:
    """The counts behind accuracy and F1: each label's true, predicted and right rows."""

    rows: int = 0
    exact: int = 0
    true: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    right: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, truths: Iterable[Collection[str]], answers: Iterable[Collection[str]]) -> "ConfusionCounts":
        tally = cls()
        for truth, answer in zip(truths, answers, strict=True):
            tally.add(truth, answer)
        return tally

    def add(self, truth: Collection[str], answer: Collection[str]) -> None:
        self.rows += 1
        self.exact += set(truth) == set(answer)
        self.true.update(truth)
        self.answered.update(answer)
        self.right.update(set(truth) & set(answer))

    def of_label(self, label: str) -> dict[str, float]:
        right, true, answered = self.right[label], self.true[label], self.answered[label]
        return {
            "precision": ratio(right, answered),
            "recall": ratio(right, true),
            "f1": ratio(2 * right, true + answered),
            "support": true,
            "answered": answered,
        }

    def f1_scores(self, labels: Iterable[str]) -> dict[str, float]:
        """As in scikit-learn, the macro mean leaves out labels that are in no truth and no answer."""
        met = [label for label in labels if self.true[label] or self.answered[label]]
        total = sum(self.true[label] + self.answered[label] for label in met)
        return {
            "micro_f1": ratio(2 * sum(self.right[label] for label in met), total),
            "macro_f1": fmean(self.of_label(label)["f1"] for label in met) if met else 0.0,
        }

    def summary(self) -> dict[str, float]:
        """Accuracy is the share of rows whose whole answer is right."""
        return {"accuracy": ratio(self.exact, self.rows), **self.f1_scores(self.true | self.answered)}


class CalibrationCurve:
    """A calibration curve. It sums scores by hundredths, so that any number of them takes the same room."""

    def __init__(self) -> None:
        self._rows, self._right, self._scores, self._variances = np.zeros((4, _STEPS))

    def add(self, score: float, right: bool) -> None:
        # Rounded first, because 0.29 * 100 is just under 29.
        step = min(int(round(score * _STEPS, 6)), _STEPS - 1)
        self._rows[step] += 1
        self._right[step] += right
        self._scores[step] += score
        self._variances[step] += score * (1 - score)

    def error(self) -> float:
        """The expected calibration error, over ten bins of equal width."""
        return ratio(float(np.abs(_binned(self._right - self._scores)).sum()), float(self._rows.sum()))

    def error_by_chance(self) -> float:
        """About the error that perfectly calibrated scores would show on this many rows."""
        return ratio(sqrt(2 / pi) * float(np.sqrt(_binned(self._variances)).sum()), float(self._rows.sum()))

    def bins(self) -> list[dict[str, Any]]:
        sums = zip(*(_binned(each).tolist() for each in (self._rows, self._scores, self._right)), strict=True)
        return [
            {"from": place / _BINS, "rows": int(rows), "score": scores / rows, "right": right / rows}
            for place, (rows, scores, right) in enumerate(sums)
            if rows
        ]

    def curve(self) -> list[dict[str, float]]:
        """What answering only from each score upwards would give, the highest score first."""
        rows, right = (np.cumsum(each[::-1])[::-1].tolist() for each in (self._rows, self._right))
        return [
            {"score": step / _STEPS, "coverage": rows[step] / rows[0], "precision": right[step] / rows[step]}
            for step in np.flatnonzero(self._rows)[::-1].tolist()
        ]


def _binned(by_step: np.ndarray) -> np.ndarray:
    return by_step.reshape(_BINS, -1).sum(axis=1)
