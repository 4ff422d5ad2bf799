"""What the cascade says about one text."""

from dataclasses import dataclass
from typing import Any, Literal

Stage = Literal["lexical", "recall", "rerank", "skipped"]
SCORE_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    label: str
    score: float
    """The calibrated chance that the label fits."""


@dataclass(frozen=True, slots=True)
class Prediction:
    id: str
    labels: list[str]
    """The answer. Empty if no label fits, or the row had no text."""
    candidates: list[Candidate]
    """Best first."""
    stage: Stage
    """What decided."""
    reason: str | None = None
    """Why the row could not be read, if it was skipped for that."""

    def to_dict(self) -> dict[str, Any]:
        candidates = [{"label": each.label, "score": each.score} for each in self.candidates]
        row = {"id": self.id, "labels": list(self.labels), "candidates": candidates, "stage": self.stage}
        return row if self.reason is None else row | {"reason": self.reason}
