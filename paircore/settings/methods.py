"""The settings of fine-tuning methods, and of the further scorers that recall may have."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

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


def setting(default: Any, description: str, **limits: Any) -> Any:
    """A field. The manual's reference is made from the descriptions, which are Markdown."""
    return Field(default=default, description=description, **limits)


class Section(BaseModel):
    """A table of settings, which is immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Methods(Section):
    """The losses and regularisers that the reranker and a classifier share. Each is off by default."""

    focal: float = setting(
        0, "The power of (1 - p) in the focal loss. 0 is off, and `true` is 2.", ge=0, le=10
    )
    ghm: bool = setting(False, "Whether losses are weighted by gradient harmonising (GHM). Not with `focal`.")
    smoothing: float = setting(0, "The share of label smoothing. 0 is off, and `true` is 0.1.", ge=0, lt=1)
    r_drop: float = setting(0, "The weight of R-Drop's KL term. 0 is off, and `true` is 1.", ge=0, le=100)
    multi_sample_dropout: bool = setting(False, "Whether the loss is averaged over several dropout rates.")
    fgm: float = setting(0, "The step of FGM adversarial training. 0 is off, and `true` is 1.", ge=0, le=100)
    layer_decay: float = setting(
        1,
        "Each layer's share of the learning rate of the one above. 1 is off, and `true` is 0.9.",
        gt=0,
        le=1,
    )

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
    """A view: the backbone, prompt and template with which a text is read."""

    backbone: str | None = setting(None, "The model that reads the text. Unset, it is the encoder's.")
    prompt: str | None = setting(
        None,
        "Goes before the text. Unset, it is the encoder's, or one that suits the backbone.",
        max_length=200,
    )
    template: str = setting("{text}", "What is read, with fields in braces.", min_length=1, max_length=1000)
    max_tokens: int = setting(128, "Tokens in one window, with the prompt.", ge=16, le=8192)
    windows: int = setting(1, "The most windows for one text.", ge=1, le=32)


class ClassifierSettings(Methods, ViewSettings):
    """A fine-tuned classifier, which is one more scorer of recall."""

    head: Head = setting("linear", "`linear`, `prototype`, `cnn`, `bilstm`, `pet` or `kpt`.")
    verbalizer: dict[str, Annotated[tuple[str, ...], Field(min_length=1, max_length=200)]] = setting(
        {},
        'For `pet` and `kpt`: words by label id, such as `{ cells = ["电池", "储能"] }`. A label without any '
        "has its name and keywords.",
    )
    p_tuning: bool = setting(False, "Whether the vectors of the prompt's tokens are learnt.")
    tuned_layers: int = setting(
        1, "Layers to tune, from the top. In training, the first costs a sixth of each further one.", ge=1
    )
    folds: int = setting(3, "It is trained once for each fold.", ge=2, le=10)
    epochs: int = setting(5, "A fold ends after these or `max_steps`, whichever comes first.", ge=1, le=1000)
    max_steps: int = setting(300, "The most steps for one fold.", ge=1, le=1_000_000)
    batch_size: int = setting(16, "Rows in one step.", ge=1, le=1024)
    learning_rate: float = setting(2e-4, "A new head learns 5 times as fast.", gt=0, le=1)
    class_weights: bool = setting(False, "Whether rows of rare labels weigh more. Not with `lfme`.")
    r_drop_rows: Rows = setting("all", "The rows that R-Drop is for: `all` or `tail`.")
    mixup: float = setting(
        0, "The parameter of mixup's Beta distribution. 0 is off, and `true` is 0.25.", ge=0, le=10
    )
    mixup_rows: Rows = setting("tail", "The rows that mixup is for: `all` or `tail`.")
    memory_bank: float = setting(
        0,
        "The weight of the loss against each label's running mean. 0 is off, and `true` is 1.",
        ge=0,
        le=100,
    )
    lfme: bool = setting(
        False, "Whether it is distilled from experts on the rare and the common labels (LFME)."
    )
    augment: tuple[Augmentation, ...] = setting((), "Any of `eda`, `swap`, `cbert` and `back-translation`.")
    augment_rows: Rows = setting("tail", "The rows that are augmented: `all` or `tail`.")
    synonyms: Path | None = setting(None, "A file of synonyms for `eda`. Unset, none are used.")
    translators: tuple[str, ...] = setting((), "Two models for `back-translation`: out, and back.")
    translator_prompts: tuple[Annotated[str, Field(max_length=200)], ...] | None = setting(
        None, "What goes before the text, for each translator. Unset, nothing does."
    )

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
