"""Finite-sample bounds on precision, and the lowest threshold that they allow (Learn-then-Test)."""

from dataclasses import astuple, dataclass
from math import ceil, inf

import numpy as np
from scipy.special import betaincinv, ndtri

RISK = 0.05
"""Of each bound in an interval, and of each test in a fixed sequence. On many answers, that has twice it."""
_RISK_OF_ANY = 0.02
"""Of each test that stands by itself. The thresholds' rows are nested, so these hardly add up."""
_FEW_ANSWERS = 200
"""Below it, having calibrated and chosen the scores on these same rows flatters them."""
_FITTED_AWAY = 2
"""Wrong answers among so few that are counted twice."""
_MOST_THRESHOLDS = 100
_AMPLE_POWER = 4.0
"""The sequence starts where the scores promise this many standard errors above the target, or the most."""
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
        # A group of the usual size counts as wrong in the design effect. Otherwise one wrong lone answer
        # would seem to show that the answers within the large, right groups are independent.
        usual = (given**2).sum() / given.sum()
        spread = ((right - precision * given) ** 2).sum() + usual**2
        design_effect = spread / (precision * (1 - precision) * given.sum() + usual)
        return precision, float(given.sum() / max(design_effect, 1))

    def interval(self) -> tuple[float, float]:
        """Each of the two bounds is wrong with the probability `RISK`."""
        precision, size = self.estimate()
        return float(_lower_bound(precision, size, RISK)), 1 - float(_lower_bound(1 - precision, size, RISK))


class ThresholdSearch:
    """Tests falling thresholds in two ways, each of which allows for there being many.

    A fixed sequence, whose start ignores which answers are right, has the most power on many rows. On few,
    one early mistake would end it, so each threshold also gets a stricter test by itself.
    """

    def __init__(self, answers: HeldOutAnswers) -> None:
        falling = np.sort(answers.confidences)[::-1]
        places = np.linspace(0, len(falling) - 1, min(len(falling), _MOST_THRESHOLDS)).astype(int)
        self._thresholds = np.unique(falling[places])[::-1]
        passing = [answers.where(answers.confidences >= each) for each in self._thresholds]
        precisions, sizes = np.array([each.estimate() for each in passing]).reshape(-1, 2).T
        self._few = sizes < _FEW_ANSWERS
        self._sizes = sizes + np.minimum((1 - precisions) * sizes, _FITTED_AWAY) * self._few
        self._precisions = precisions * sizes / self._sizes
        self._expected = np.array([np.average(each.confidences, weights=each.given) for each in passing])
        self._rows = np.array([len(each.given) for each in passing])

    def lowest(self, target: float) -> float:
        """The lowest threshold whose precision is shown to reach the target. Infinite if there is none."""
        shown = _lower_bound(self._precisions, self._sizes, _RISK_OF_ANY) >= target
        if len(shown):
            power = (self._expected - target) * np.sqrt(self._rows / max(target * (1 - target), 1e-9))
            first = int((power >= min(_AMPLE_POWER, power.max())).argmax())
            passed = (
                _lower_bound(self._precisions, self._sizes, np.where(self._few, RISK, 2 * RISK)) >= target
            )
            shown[first:] |= np.logical_and.accumulate(passed[first:])
        lowest = float(self._thresholds[shown].min(initial=inf))
        # Where all the rows pass, new ones need no more confidence than the target itself.
        return min(lowest, target) if shown[-1:].any() else lowest

    def highest_target(self, below: float) -> float:
        targets = (step / 100 for step in range(ceil(100 * below) - 1, 0, -1))
        return next((target for target in targets if self.lowest(target) < inf), 0.0)


def rows_needed(target: float) -> int:
    """About how many random rows show a target, if half are answered, with half the errors that it allows."""
    answered = (2 * ndtri(1 - RISK) + 1.7) ** 2 * target / max(1 - target, 1e-4)
    return ceil(2 * answered / _ROWS_ROUNDED_TO - 0.5) * _ROWS_ROUNDED_TO or _ROWS_ROUNDED_TO


def _lower_bound(
    precision: np.ndarray | float, size: np.ndarray | float, risk: np.ndarray | float
) -> np.ndarray:
    """Clopper and Pearson's."""
    right = precision * size
    return np.where(right > 0, betaincinv(np.maximum(right, 1e-9), size - right + 1, risk), 0)
