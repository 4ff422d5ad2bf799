"""Every setting, with its default. `None` stands for a choice that is made from the data."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from paircore.settings.methods import CLASSIFIER_OF_BEST, ClassifierSettings, Methods, Section, ViewSettings

Precision = Literal["int8", "int8-blocks", "float16", "float32"]
Task = Literal["single", "multi"]
Preset = Literal["fast", "balanced", "best"]
Language = Literal["zh", "en", "other"]


class ProfileSettings(Section):
    examples: int = Field(default=5, ge=0, le=100)
    keywords: int = Field(default=12, ge=0, le=200)
    user_dictionary: Path | None = None
    stop_words: Path | None = None


class PairSettings(Section):
    train_positive_share: float = Field(default=0.20, gt=0, lt=1)
    dev_positive_share: float = Field(default=0.45, gt=0, lt=1)
    dev_share: float = Field(default=0.1, ge=0, le=0.5)
    negatives: tuple[Literal["random", "hard", "cooccurring", "exclusive"], ...] = Field(
        default=("random", "hard", "cooccurring", "exclusive"), min_length=1
    )


class LexicalSettings(Section):
    longest_ngram: int | None = Field(default=None, ge=1, le=8)
    field_weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default={"title": 0.35, "assignee": 0.15})
    ridge: float = Field(default=0.5, ge=0.001)


class EncoderSettings(Section):
    enabled: bool = True
    backbone: str | None = None
    prompt: str | None = Field(default=None, max_length=200)
    max_tokens: int = Field(default=128, ge=16, le=8192)
    sharpness: float = Field(default=1.0, gt=0, le=10)
    ridge: float = Field(default=0.15, ge=0.001)


class RecallSettings(Section):
    kernel_rows: int = Field(default=12_000, ge=0)
    target: float = Field(default=0.95, gt=0, le=1)
    min_score: float | None = Field(default=None, ge=0, lt=1)
    max_candidates: int = Field(default=8, ge=1, le=1000)
    rare_boost: float = Field(default=12, ge=0, le=100)


class UnlabeledSettings(Section):
    methods: tuple[Literal["neighbourhood", "propagation", "self-training", "enlarge"], ...] = (
        "neighbourhood",
        "self-training",
    )
    shares: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(0.2, 0.4, 0.6), max_length=20)
    min_score: float = Field(default=0.3, ge=0, lt=1)
    true_weight: float = Field(default=3.0, ge=1, le=1000)
    misses: int = Field(default=2, ge=1)
    neighbours: int = Field(default=15, ge=1, le=200)
    least_kinship: float = Field(default=0.75, ge=0, le=1)
    most_rows: int = Field(default=8000, ge=1, le=16_000)
    prevalence: bool | None = None


class RerankSettings(Methods):
    enabled: bool = True
    backbone: str | None = None
    layout: Literal["packed", "pairs"] | None = None
    train_on: Literal["candidates", "sampled"] = "candidates"
    loss: Literal["softmax", "binary"] | None = None
    candidate_tokens: int = Field(default=24, ge=4, le=256)
    tuned_layers: int = Field(default=6, ge=0)
    epochs: int = Field(default=3, ge=0, le=1000)
    token_budget: int | None = Field(default=None, ge=1)
    warm_up: bool | None = None
    learning_rate: float = Field(default=1e-4, gt=0, le=1)
    folds: int | None = Field(default=None, ge=1, le=10)
    held_out_share: float = Field(default=0.2, gt=0, le=0.5)
    fuse: bool = True
    max_loss: float | None = Field(default=None, ge=0, le=1)

    def budget_for(self, rows: int) -> int:
        """Unless it is set, it grows with the rows, or most of a large set would never be read."""
        return self.token_budget or min(max(30 * rows, 60_000), 150_000)


class ExportSettings(Section):
    cpu: Precision = "int8"
    gpu: Literal["float16", "float32"] = "float16"


class Settings(Section):
    preset: Preset = "balanced"
    task: Task | None = None
    language: Language | None = None
    threshold: float | None = Field(default=None, gt=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=2**32)
    profiles: ProfileSettings = ProfileSettings()
    pairs: PairSettings = PairSettings()
    lexical: LexicalSettings = LexicalSettings()
    encoder: EncoderSettings = EncoderSettings()
    views: tuple[ViewSettings, ...] = Field(default=(), max_length=8)
    classifiers: tuple[ClassifierSettings, ...] = Field(default=(), max_length=8)
    recall: RecallSettings = RecallSettings()
    unlabeled: UnlabeledSettings = UnlabeledSettings()
    rerank: RerankSettings = RerankSettings()
    export: ExportSettings = ExportSettings()

    def max_loss_for(self, *, with_pool: bool) -> float:
        """Only a lexical scorer that has learnt from a pool saves enough time to be worth the larger loss."""
        if self.rerank.max_loss is not None:
            return self.rerank.max_loss
        return 0 if self.preset == "best" else 0.005 if with_pool else 0.0005

    @property
    def can_spare_classifiers(self) -> bool:
        """Nobody asked for the preset's own, so it goes where it would be in the way."""
        return self.preset == "best" and self.classifiers == (CLASSIFIER_OF_BEST,)

    @property
    def warms_up(self) -> bool:
        return self.preset != "best" if self.rerank.warm_up is None else self.rerank.warm_up

    @model_validator(mode="after")
    def _further_scorers_have_an_encoder(self) -> Self:
        if (self.views or self.classifiers) and not self.encoder.enabled:
            raise ValueError(
                "`views` and `classifiers` build on the encoder, which the preset fast or "
                "`encoder.enabled` has turned off"
            )
        return self
