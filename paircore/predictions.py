"""What the cascade says about one text."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from paircore.errors import SettingsError

Stage = Literal["lexical", "recall", "rerank", "skipped"]
Doubt = Literal["unsure", "no_fit", "no_text", "unchecked"]
SCORE_DIGITS = 6


@dataclass(frozen=True, slots=True)
class Candidate:
    """A label that was considered for a text, with its score."""

    label: str
    score: float
    """The calibrated probability that the label fits."""


@dataclass(frozen=True, slots=True)
class Prediction:
    """The labels that a model gives one text, and the candidates that it chose them from."""

    id: str
    labels: list[str]
    """The answer. Empty if no label fits, the row had no text, or it is declined for a precision."""
    candidates: list[Candidate]
    """Best first."""
    stage: Stage
    """What decided."""
    reason: str | None = None
    """Why the row could not be read, if it was skipped for that."""
    paths: list[list[str]] | None = None
    """In a hierarchy: for each of `labels`, the ids from the top down to its own."""
    review: bool | None = None
    """Whether a person should look at the row. `None` if nothing was asked or found that would tell."""
    doubt: Doubt | None = None
    """Why they should."""

    def to_dict(self) -> dict[str, Any]:
        candidates = [{"label": each.label, "score": each.score} for each in self.candidates]
        row = {"id": self.id, "labels": list(self.labels), "candidates": candidates, "stage": self.stage}
        extras = {"paths": self.paths, "review": self.review, "doubt": self.doubt, "reason": self.reason}
        return row | {key: value for key, value in extras.items() if value is not None}

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> "Prediction":
        values: dict[str, Any] = row | {"candidates": [Candidate(**each) for each in row["candidates"]]}
        return cls(**values)


def check_precision(precision: float | None) -> None:
    if precision is not None and not (isinstance(precision, Real) and 0 < precision <= 1):
        raise SettingsError(
            f"The precision can't be {precision!r}. Give a share above 0 and up to 1, such as 0.9 for 90%."
        )
