"""Finite-sample bounds on precision, and the lowest threshold that they allow (Learn-then-Test)."""

from dataclasses import astuple, dataclass
from math import ceil, inf

import numpy as np
from scipy.special import betaincinv, ndtri

RISK = 0.1
"""The share of samples whose threshold may fall short of the target, if a model is just that good."""
_MOST_THRESHOLDS = 100
_SEQUENCES = ((1, 0.91), (2, 0.03), (4, 0.03), (8, 0.03))
"""A divisor of the start, and a share of the risk. The later ones are for scores that are too confident."""
_ROWS_ROUNDED_TO = 50


@dataclass(frozen=True)
class HeldOutAnswers:
    """The answers of some held-out rows."""

    confidences: np.ndarray
    right: np.ndarray
    given: np.ndarray
    """How many answers each row has, of which `right` are right."""
    groups: np.ndarray

    @classmethod
    def joined(cls, *parts: "HeldOutAnswers") -> "HeldOutAnswers":
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    def where(self, rows: np.ndarray) -> "HeldOutAnswers":
        return HeldOutAnswers(self.confidences[rows], self.right[rows], self.given[rows], self.groups[rows])

    def estimate(self) -> tuple[float, float]:
        """The precision, and the effective sample size: a group's answers are often wrong together."""
        right, given = np.bincount(self.groups, self.right), np.bincount(self.groups, self.given)
        precision = float(right.sum() / given.sum())
        if variance := ((right - precision * given) ** 2).sum() / given.sum() ** 2:
            return precision, min(precision * (1 - precision) / variance, given.sum())
        return precision, np.count_nonzero(given)

    def interval(self) -> tuple[float, float]:
        """Each of the two bounds is wrong with the probability `RISK`."""
        precision, size = self.estimate()
        return float(_lower_bound(precision, size, RISK)), 1 - float(_lower_bound(1 - precision, size, RISK))


class ThresholdSearch:
    """Tests thresholds in an order that ignores which answers are right, so that luck can't choose one."""

    def __init__(self, answers: HeldOutAnswers) -> None:
        falling = np.sort(answers.confidences)[::-1]
        places = np.linspace(0, len(falling) - 1, min(len(falling), _MOST_THRESHOLDS)).astype(int)
        self._thresholds = np.unique(falling[places])[::-1]
        passing = [answers.where(answers.confidences >= each) for each in self._thresholds]
        self._precisions, self._sizes = np.array([each.estimate() for each in passing]).reshape(-1, 2).T
        self._expected = np.array([np.average(each.confidences, weights=each.given) for each in passing])
        self._rows = np.array([len(each.given) for each in passing])

    def lowest(self, target: float) -> float:
        """The lowest threshold whose precision is shown to reach the target. Infinite if there is none."""
        if not len(self._thresholds):
            return inf
        # The sequence starts where the scores themselves give the test its best power.
        start = int(((self._expected - target) * np.sqrt(self._rows)).argmax())
        start = max(start, int(np.searchsorted(self._rows, min(_fewest_rows(target), self._rows[-1]))))
        for divisor, share in _SEQUENCES:
            first = start // divisor
            shown = _lower_bound(self._precisions[first:], self._sizes[first:], share * RISK) >= target
            if shown.all():  # New rows then need no more confidence than the target itself.
                return min(float(self._thresholds[-1]), target)
            if shown[0]:
                return float(self._thresholds[first + shown.argmin() - 1])
        return inf

    def highest_target(self, below: float) -> float:
        targets = (step / 100 for step in range(ceil(100 * below) - 1, 0, -1))
        return next((target for target in targets if self.lowest(target) < inf), 0.0)


def rows_needed(target: float) -> int:
    """About how many random rows show a target, if half are answered, with half the errors that it allows."""
    answered = (2 * ndtri(1 - RISK) + 1) ** 2 * target / max(1 - target, 1e-4)
    return ceil(2 * answered / _ROWS_ROUNDED_TO - 0.5) * _ROWS_ROUNDED_TO or _ROWS_ROUNDED_TO


def _fewest_rows(target: float) -> float:
    """That can show the target, if all are right."""
    return np.log(_SEQUENCES[0][1] * RISK) / np.log(target) if target < 1 else inf


def _lower_bound(precision: np.ndarray | float, size: np.ndarray | float, risk: float) -> np.ndarray:
    """Clopper and Pearson's."""
    right = precision * size
    return np.where(right > 0, betaincinv(np.maximum(right, 1e-9), size - right + 1, risk), 0)
