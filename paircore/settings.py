"""Every setting, with its default."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ProfileSettings(Section):
    examples: int = Field(5, ge=0, le=100)
    keywords: int = Field(12, ge=0, le=200)
    user_dictionary: Path | None = None
    stop_words: Path | None = None


class PairSettings(Section):
    train_positive_share: float = Field(0.20, gt=0, lt=1)
    dev_positive_share: float = Field(0.45, gt=0, lt=1)
    dev_share: float = Field(0.1, ge=0, le=0.5)
    negatives: tuple[Literal["random", "hard", "cooccurring", "exclusive"], ...] = Field(
        ("random", "hard", "cooccurring", "exclusive"), min_length=1
    )
