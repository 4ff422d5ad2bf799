"""The confidence that an answer needs to stand without review."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from paircascade.abstention.bounds import RISK, rows_needed
from paircascade.abstention.out_of_distribution import OutOfDistributionScore

DEFAULT_CONFIDENCE = 0.8
"""Where no precision is asked for."""
NEARLY_EVEN = 0.6
"""A label below this probability is hardly likelier than not, and yields to a confident parent."""
_MOST_ROWS_ASKED_FOR = 1000


@dataclass(frozen=True)
class Support:
    """The precision and coverage that held-out rows reach for a target precision."""

    target: float
    rows: int
    """Those that are a fair sample of the texts to come."""
    precision: float | None = None
    """`None` if none of them gets a label."""
    interval: tuple[float, float] | None = None
    coverage: float = 0.0
    highest: float = 0.0
    """Where the target is out of reach: the highest that they support."""
    unfair: int = 0
    """How many other held-out rows don't count, since they were picked or are unlike the unlabelled texts."""


@dataclass(frozen=True)
class AbstentionThresholds:
    """The lowest confidence for each kind of answer. An infinite threshold lets nothing pass."""

    labels: float = DEFAULT_CONFIDENCE
    empty: float = DEFAULT_CONFIDENCE
    """For the answer that no label fits, which only a multi-label model gives."""
    parents: float = DEFAULT_CONFIDENCE
    ood: float = -inf
    """With a lower out-of-distribution score, a text is unlike the training rows."""
    early_ood: Sequence[float] = ()
    """The same at each early exit."""
    ood_scorer: OutOfDistributionScore | None = None
    """What gives that score, if there is an encoder."""
    unchecked: np.ndarray | None = None
    """A mask of the labels that no held-out row has, so that nothing shows how often they are right."""
    support: Support | None = None
    """Without it the thresholds only mark rows, and withhold no answer."""

    def passed(self, probabilities: np.ndarray, answered: np.ndarray) -> np.ndarray:
        least = np.where(answered.any(axis=1), self.labels, self.empty)
        return (confidence(probabilities, answered) >= least) & ~self.is_unchecked(answered)

    def is_unchecked(self, answered: np.ndarray) -> np.ndarray:
        return (answered & (False if self.unchecked is None else self.unchecked)).any(axis=1)

    @property
    def summary(self) -> dict[str, Any]:
        assert self.support
        return {
            "target": self.support.target,
            "reached": self.support.precision is not None,
            "held_out_rows": self.support.rows,
            "held_out_precision": self.support.precision,
            "held_out_interval": self.support.interval,
            "held_out_coverage": self.support.coverage,
        }

    @property
    def message(self) -> str:
        support = self.support
        assert support
        unfair = f" {support.unfair:,} rows don't count, since they are no random sample." * bool(
            support.unfair
        )
        if support.interval:
            low, high = support.interval
            caveats = " Only parents are sure enough." * (self.labels == inf) + unfair
            if self.unchecked is not None and (count := self.unchecked.sum()):
                caveats += f" The labels that have no held-out row ({count:,}) are never given."
            return (
                f"For a precision of {support.target:g}, {support.coverage:.0%} of {support.rows:,} held-out "
                f"rows get an answer, with a precision of {support.precision:.3f} "
                f"({1 - 2 * RISK:.0%} interval {low:.3f} to {high:.3f}).{caveats}"
            )
        cause, needed = "the model has no held-out rows to measure it on", rows_needed(support.target)
        if support.rows:
            cause = f"the model's {support.rows:,} held-out rows support {support.highest:g} at most"
        fix = "Ask for less, or train on more rows."
        if support.rows < needed <= _MOST_ROWS_ASKED_FOR:
            fix = (
                f"About {needed:,} random rows would do, if the model is good enough. Draw them with "
                f"`labelpair suggest --random -n {needed - support.rows}`, tag them, and train with --dev."
            )
        cause += f".{unfair} No row gets a label."
        return f"A precision of {support.target:g} can't be reached: {cause} {fix}"


def confidence(probabilities: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """The expected share of a row's answers that is right. With none, the probability that none fits."""
    counts = answered.sum(axis=1)
    expected = np.where(answered, probabilities, 0).sum(axis=1) / np.maximum(counts, 1)
    return np.where(counts, expected, (1 - probabilities).prod(axis=1))
