"""The confidence that an answer needs to stand without review."""

from dataclasses import dataclass
from math import floor, inf
from typing import Any

import numpy as np

from paircascade.abstention.out_of_distribution import OutOfDistributionScore

DEFAULT_CONFIDENCE = 0.8
"""Where no precision is asked for."""
NEARLY_EVEN = 0.6
"""A label below this probability is hardly likelier than not, and yields to a confident parent."""


@dataclass(frozen=True)
class Support:
    """The precision and coverage that held-out rows reach for a target precision."""

    target: float
    rows: int
    precision: float | None
    """`None` if none of them gets a label."""
    coverage: float
    highest: float
    """The highest target that they support."""
    unmeasured: int = 0
    """How many labels have no held-out row."""


@dataclass(frozen=True)
class AbstentionThresholds:
    """The lowest confidence for each kind of answer. An infinite threshold lets nothing pass."""

    labels: float = DEFAULT_CONFIDENCE
    empty: float = DEFAULT_CONFIDENCE
    """For the answer that no label fits, which only a multi-label model gives."""
    parents: float = DEFAULT_CONFIDENCE
    ood: float = -inf
    """With a lower out-of-distribution score, a text is unlike the training rows."""
    lexical_ood: float = -inf
    """The same for a row that exits early."""
    ood_scorer: OutOfDistributionScore | None = None
    """What gives that score, if there is an encoder."""
    support: Support | None = None
    """Without it the thresholds only mark rows, and withhold no answer."""

    def passed(self, probabilities: np.ndarray, answered: np.ndarray) -> np.ndarray:
        return confidence(probabilities, answered) >= np.where(answered.any(axis=1), self.labels, self.empty)

    @property
    def summary(self) -> dict[str, Any]:
        assert self.support
        return {
            "target": self.support.target,
            "reached": self.support.precision is not None,
            "held_out_rows": self.support.rows,
            "held_out_precision": self.support.precision,
            "held_out_coverage": self.support.coverage,
        }

    @property
    def message(self) -> str:
        support = self.support
        assert support
        if support.precision is not None:
            caveats = " Only parents are sure enough." if self.labels == inf else ""
            if support.unmeasured:
                caveats += f" That does not vouch for the labels with no such rows ({support.unmeasured:,})."
            return (
                f"For a precision of {support.target:g}, {support.coverage:.0%} of {support.rows:,} held-out "
                f"rows get an answer, with a precision of {support.precision:.3f}.{caveats}"
            )
        cause, fix = "the model has no held-out rows to measure it on", "Train on labelled rows"
        if support.rows:
            highest = floor(support.highest * 100) / 100
            cause = f"the model's {support.rows:,} held-out rows support {highest:g} at most"
            fix = "Ask for less, or train on more rows" if highest else "Train on more rows"
        return f"A precision of {support.target:g} can't be reached: {cause}. No row gets a label. {fix}."


def confidence(probabilities: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """The expected share of a row's answers that is right. With none, the probability that none fits."""
    counts = answered.sum(axis=1)
    expected = np.where(answered, probabilities, 0).sum(axis=1) / np.maximum(counts, 1)
    return np.where(counts, expected, (1 - probabilities).prod(axis=1))
