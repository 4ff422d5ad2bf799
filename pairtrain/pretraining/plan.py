"""What a pre-training run does and when it ends. Checking this takes no torch."""

import math
from dataclasses import dataclass

from paircore.errors import SettingsError

_USUAL_MINUTES = 20
_USUAL_PASSES = 5


@dataclass(frozen=True)
class Plan:
    """The options of `labelpair pretrain` that decide its result."""

    steps: int | None = None
    minutes: float | None = None
    simcse: bool = False
    batch_size: int = 8
    learning_rate: float = 5e-5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise SettingsError(f"--minutes can't be {self.minutes:g}. Give a number above 0.")
        if not 0 < self.learning_rate <= 1:
            raise SettingsError(f"--learning-rate can't be {self.learning_rate:g}. Give one between 0 and 1.")

    def share_done(self, steps: float, seconds: float, steps_a_pass: int) -> float:
        """By the bound that is nearest."""
        if self.steps is None and self.minutes is None:
            return max(steps / (_USUAL_PASSES * steps_a_pass), seconds / (60 * _USUAL_MINUTES))
        return max(steps / (self.steps or math.inf), seconds / (60 * (self.minutes or math.inf)))
