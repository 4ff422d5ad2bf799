"""The settings of fine-tuning methods, and of the further scorers that recall may have."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

Rows = Literal["all", "tail"]
Head = Literal["linear", "prototype", "cnn", "bilstm", "pet", "kpt"]
Augmentation = Literal["eda", "swap", "cbert", "back-translation"]

_USUAL = {
    "focal": 2,
    "smoothing": 0.1,
    "r_drop": 1,
    "fgm": 1,
    "layer_decay": 0.9,
    "mixup": 0.25,
    "memory_bank": 1,
}
"""What `true` stands for."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Methods(Section):
    """Those that the reranker and a classifier have in common. Each is off by default."""

    focal: float = Field(default=0, ge=0, le=10)
    ghm: bool = False
    smoothing: float = Field(default=0, ge=0, lt=1)
    r_drop: float = Field(default=0, ge=0, le=100)
    multi_sample_dropout: bool = False
    fgm: float = Field(default=0, ge=0, le=100)
    layer_decay: float = Field(default=1, gt=0, le=1)

    @field_validator(*_USUAL, mode="before", check_fields=False)
    @classmethod
    def _switch_as_number(cls, value: object, info: ValidationInfo) -> object:
        name = str(info.field_name)
        return _USUAL[name] if value is True else cls.model_fields[name].default if value is False else value

    @model_validator(mode="after")
    def _one_weight_for_difficulty(self) -> Self:
        if self.focal and self.ghm:
            raise ValueError("`focal` and `ghm` both weigh a row by how hard it is. Choose one")
        return self


class ViewSettings(Section):
    """A way to read a text."""

    backbone: str | None = None
    prompt: str | None = Field(default=None, max_length=200)
    template: str = Field(default="{text}", min_length=1, max_length=1000)
    max_tokens: int = Field(default=128, ge=16, le=8192)
    windows: int = Field(default=1, ge=1, le=32)


class ClassifierSettings(Methods, ViewSettings):
    head: Head = "linear"
    verbalizer: dict[str, Annotated[tuple[str, ...], Field(min_length=1, max_length=200)]] = {}
    p_tuning: bool = False
    tuned_layers: int = Field(default=1, ge=1)
    folds: int = Field(default=3, ge=2, le=10)
    epochs: int = Field(default=5, ge=1, le=1000)
    max_steps: int = Field(default=300, ge=1, le=1_000_000)
    batch_size: int = Field(default=16, ge=1, le=1024)
    learning_rate: float = Field(default=2e-4, gt=0, le=1)
    class_weights: bool = False
    r_drop_rows: Rows = "all"
    mixup: float = Field(default=0, ge=0, le=10)
    mixup_rows: Rows = "tail"
    memory_bank: float = Field(default=0, ge=0, le=100)
    lfme: bool = False
    augment: tuple[Augmentation, ...] = ()
    augment_rows: Rows = "tail"
    synonyms: Path | None = None
    translators: tuple[str, ...] = ()
    translator_prompts: tuple[Annotated[str, Field(max_length=200)], ...] | None = None

    @model_validator(mode="after")
    def _parts_that_belong_together(self) -> Self:
        if self.lfme and self.class_weights:
            raise ValueError("`lfme` draws the labels evenly, which `class_weights` would undo. Choose one")
        if self.verbalizer and not self.has_verbalizer:
            raise ValueError(f"The `head` {self.head} has no use for a `verbalizer`. Choose pet or kpt")
        if self.synonyms and "eda" not in self.augment:
            raise ValueError("Only eda uses `synonyms`. Add it to `augment`")
        if len(self.translators) != 2 * ("back-translation" in self.augment):
            raise ValueError(
                "back-translation in `augment` goes with two `translators`: a model into another language, "
                "and one back. Set both or neither"
            )
        if self.translator_prompts and len(self.translator_prompts) != len(self.translators):
            raise ValueError(
                'Give `translator_prompts` one prompt for each of the `translators`, or "" for none'
            )
        return self

    @property
    def has_verbalizer(self) -> bool:
        return self.head in ("pet", "kpt")


CLASSIFIER_OF_BEST = ClassifierSettings(head="prototype", tuned_layers=3, max_tokens=64)
