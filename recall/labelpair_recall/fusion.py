"""Turning several scores for each label into one calibrated probability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_softmax

_LEAST_WEIGHT = 0.01
"""As a share of the expected one. No score ever counts against its label, and ties stay broken."""
_KNOTS = np.array([-50.0, -4.0, -2.0, 0.0, 2.0, 50.0])
_MOST_CELLS_FOR_A_CURVE = 2_000_000
_FEWEST_ROWS_FOR_A_CURVE = 50
_ROWS_SPENT_ON_ROUNDS = 18
_LEAST_SLOPE = 0.25
"""Where labels compete. On a flat stretch, a clear lead would count for nothing."""


@dataclass(frozen=True)
class Fusion:
    """A weighted sum of scores, then a calibration curve, then a softmax or a sigmoid for each label."""

    weights: list[float]
    bias: float
    multi_label: bool
    """Whether each label is judged by itself, or a row's probabilities add up to 1."""
    curve: list[float] | None = None
    """The true log odds where the weighted sum is at each knot. `None` is a straight line."""

    def probabilities(self, scores: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """From rows × labels × scorers. A label outside the mask `among` gets 0."""
        logits = self._weighted_sum(scores)
        if self.curve:
            logits = np.interp(logits, _KNOTS, self.curve)
        if among is not None:
            logits = np.where(among, logits, -1e9)
        return expit(logits) if self.multi_label else np.exp(log_softmax(logits, axis=1))

    def ood_score(self, scores: np.ndarray) -> np.ndarray:
        """Each row's highest score. Unlike a probability, it is low for a text that fits no label."""
        return self._weighted_sum(scores).max(axis=1)

    def with_calibration_curve(self, scores: np.ndarray, targets: np.ndarray) -> "Fusion":
        """A label's odds rise fast while its score is low, and slowly once it is high.

        A straight line would be unsure of weak answers and too sure of strong ones. The labels' order stays.
        """
        step = -(-targets.size // _MOST_CELLS_FOR_A_CURVE) or 1
        logits, shift, least = self._weighted_sum(scores[::step]), 0.0, _LEAST_WEIGHT
        if not self.multi_label:
            if len(targets) < _FEWEST_ROWS_FOR_A_CURVE:
                return self
            # A softmax ignores a shift, so this only lays the knots where the rows' best labels are.
            shift, least = -float(np.quantile(logits.max(axis=1), 0.25)), _LEAST_SLOPE
        slopes = [1.0] * (len(_KNOTS) - 1)
        line = Fusion.fit(
            _segments(logits + shift), targets[::step], slopes, multi_label=self.multi_label, least=least
        )
        curve = _segments(_KNOTS) @ line.weights + line.bias
        return replace(self, bias=self.bias + shift, curve=curve.tolist())

    def shrunk(self, rows: int) -> "Fusion":
        """For scores from self-training, whose rounds were chosen on the `rows` that it was calibrated on."""
        factor = rows / (rows + _ROWS_SPENT_ON_ROUNDS)
        return replace(self, curve=[factor * each for each in self.curve]) if self.curve else self

    def _weighted_sum(self, scores: np.ndarray) -> np.ndarray:
        return (scores * self.weights).sum(axis=-1) + self.bias

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        targets: np.ndarray,
        expected: Sequence[float],
        *,
        multi_label: bool,
        among: np.ndarray | None = None,
        even_at: float = 0.0,
        row_weights: np.ndarray | None = None,
        least: float = _LEAST_WEIGHT,
    ) -> "Fusion":
        """The likeliest weights on held-out rows, with a prior at `expected` that weighs about one row.

        `even_at` is the score at which a label judged by itself is expected to have an even probability.
        """
        from scipy.optimize import minimize

        counted = np.ones(targets.shape, dtype=bool) if among is None else among
        if not multi_label:
            counted = counted & (targets & counted).any(axis=1, keepdims=True)
        cell_weights = counted if row_weights is None else counted * row_weights[:, None]
        scale = np.asarray(expected, dtype=float)
        start = np.append(np.ones(len(scale)), -even_at * scale.sum() * multi_label)
        prior_precision = np.append(np.ones(len(scale)), 0.05)

        def fusion_at(point: np.ndarray) -> Fusion:
            return cls((point[:-1] * scale).tolist(), float(point[-1]), multi_label)

        def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
            probabilities = fusion_at(point).probabilities(scores, among)
            right = np.where(targets, probabilities, 1 - probabilities if multi_label else 1)
            loss = -np.log(np.maximum(right[counted], 1e-300)) @ cell_weights[counted]
            errors = (probabilities - targets) * cell_weights
            slope = np.append(np.tensordot(errors, scores, 2) * scale, errors.sum())
            prior_slope = prior_precision * (point - start)
            return loss + prior_slope @ (point - start) / 2, slope + prior_slope

        bounds = [(least, None)] * len(scale) + [(None, None) if multi_label else (0, 0)]
        return fusion_at(minimize(cost, start, jac=True, bounds=bounds).x)


def _segments(logits: np.ndarray) -> np.ndarray:
    """How much of the way from 0 to each logit lies between each two knots."""
    return np.clip(logits[..., None], _KNOTS[:-1], _KNOTS[1:]) - np.clip(0, _KNOTS[:-1], _KNOTS[1:])
