"""Whether scores mean what they say: of the answers scored 0.8, are 80% right?"""

from math import pi, sqrt
from typing import Any

import numpy as np

from paircore.metrics import ratio

_STEPS = 100
_BINS = 10


class Reliability:
    """Scores and their outcomes, summed by hundredths, so that any number of them takes the same room."""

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
