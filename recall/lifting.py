"""Giving labels that have no examples a fair chance beside those that have.

One name teaches a scorer far less than a few texts do, so such a label's scores are much smaller. They are
stretched, as far as the held-out rows of the other labels allow.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recall.choosing import answers
from recall.fusion import Fusion

_LEAST_GAIN, _MOST_GAIN = 4.0, 8.0
_FEWEST_SCORES = 30
_MOST_LOST = 0.03
_STEPS = np.linspace(1, 0, 11)
_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Lift:
    gains: np.ndarray
    shifts: np.ndarray
    """Both are labels × scorers."""

    @classmethod
    def fit(
        cls,
        evidence: np.ndarray,
        targets: np.ndarray,
        bare: np.ndarray,
        fusion: Fusion,
        threshold: float | None,
    ) -> "Lift":
        """From held-out rows. `bare` masks the labels with no examples.

        Hundreds of them would take too many of the other labels' texts by chance, so then the lift is less.
        """
        step = -(-targets.size // _MOST_CELLS)
        evidence, targets = evidence[::step], targets[::step]
        # A label with no rival that has rows takes all that the texts have in common for its own.
        gain = np.full(evidence.shape[-1], _MOST_GAIN if (~bare).sum() == 1 else _LEAST_GAIN)
        shift = np.zeros(evidence.shape[1:])
        own, usual = evidence[:, bare], evidence[~targets & ~bare]
        if min(len(usual), own[..., 0].size) >= _FEWEST_SCORES:
            # On texts that lack it, such a label should score about as any other does.
            parity = usual.std(axis=0) / np.maximum(own.std(axis=(0, 1)), 1e-9)
            gain = np.clip(parity, _LEAST_GAIN, _MOST_GAIN)
            shift += usual.mean(axis=0) - gain * own.mean(axis=(0, 1))

        def f1(scores: np.ndarray) -> float:
            answered = answers(fusion.chances(scores), threshold)
            return 2 * (answered & targets).sum() / max(answered.sum() + targets.sum(), 1)

        least = (1 - _MOST_LOST) * f1(evidence)
        lifts = (cls(1 + part * np.outer(bare, gain - 1), part * bare[:, None] * shift) for part in _STEPS)
        return next(lift for lift in lifts if f1(lift(evidence)) >= least)

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        return evidence * self.gains + self.shifts

    def built_into(self, scorer: Any, place: int) -> Any:
        """For any scorer that ends in weights and a bias. `place` is its own among the scorers."""
        gains, shifts = self.gains[:, place], self.shifts[:, place]
        weights = scorer.weights * gains.astype(scorer.weights.dtype)
        return replace(scorer, weights=weights, bias=scorer.bias * gains + shifts)
