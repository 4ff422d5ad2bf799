"""Every setting, with its default and description. `None` stands for a choice that is made from the data."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from paircore.settings.methods import ClassifierSettings, Methods, Section, ViewSettings, setting
from paircore.settings.presets import PRESETS, BalancedPreset

NumberFormat = Literal["int8", "int8-blocks", "float16", "float32"]
Task = Literal["single", "multi"]
Preset = Literal["fast", "balanced", "best"]
Language = Literal["zh", "en", "other"]


class ProfileSettings(Section):
    """The examples and keywords that represent each label."""

    examples: int = setting(5, "Examples for each label.", ge=0, le=100)
    keywords: int = setting(12, "Keywords for each label.", ge=0, le=200)
    user_dictionary: Path | None = setting(
        None,
        "A UTF-8 file in jieba's format: a word a line, then an optional frequency. A relative path starts "
        "at the settings file. Unset, there is none.",
    )
    stop_words: Path | None = setting(
        None,
        "A UTF-8 file, a word a line, that adds to the built-in list. A relative path starts at the "
        "settings file. Unset, there is none.",
    )


class PairSettings(Section):
    """How text-label pairs are sampled."""

    train_positive_share: float = setting(0.20, "Share of matches among the train pairs.", gt=0, lt=1)
    dev_positive_share: float = setting(0.45, "Share of matches among the dev pairs.", gt=0, lt=1)
    dev_share: float = setting(0.1, "Share of the texts that go to dev.", ge=0, le=0.5)
    negatives: tuple[Literal["random", "hard", "cooccurring", "exclusive"], ...] = setting(
        ("random", "hard", "cooccurring", "exclusive"),
        "Any of `random`, `hard`, `cooccurring` and `exclusive`.",
        min_length=1,
    )


class LexicalSettings(Section):
    """Recall's n-gram scorer."""

    longest_ngram: int | None = setting(
        None, "In characters. Unset, it is 2 for Chinese, else 4.", ge=1, le=8
    )
    field_weights: dict[str, Annotated[float, Field(ge=0)]] = setting(
        {"title": 0.35, "assignee": 0.15}, "Fields that also count by themselves. The whole text weighs 1."
    )
    ridge: float = setting(0.5, "Regularisation of the kernel solver.", ge=0.001)


class EncoderSettings(Section):
    """Recall's frozen encoder, and the scorer on its features."""

    enabled: bool = setting(True, "Whether recall has the encoder scorer. The preset `fast` turns it off.")
    backbone: str | None = setting(None, "What `--backbone` sets. Unset, it is chosen by language.")
    prompt: str | None = setting(
        None,
        "Goes before the text. The states at its `[MASK]`s are features. Unset, it is the backbone's own, "
        "or is chosen by the language and the texts.",
        max_length=200,
    )
    pooling: Literal["own", "mean"] = setting(
        "own",
        "`own` reads each backbone as its authors meant, with their pooling, dense layers and prompt. "
        "`mean` takes the mean of its tokens' states, as a warm start from version 0.1.0 does.",
    )
    max_tokens: int = setting(
        128,
        "Tokens of prompt and text, for the reranker too. Time grows with it. The preset `best` reads 256 "
        "of texts without titles.",
        ge=16,
        le=8192,
    )
    titles_first: bool | None = setting(
        None,
        "Whether the title, or else the first sentence, is read first, and the rest only if in doubt. Unset, "
        "it is true for the preset `balanced` if most texts have a title and an abstract, or are long and "
        "have one label, and `max_tokens` and `views` are not set.",
    )
    sharpness: float = setting(1.0, "The *s* of the kernel exp(*s* (cosine - 1)).", gt=0, le=10)
    ridge: float = setting(0.15, "Regularisation of the solver.", ge=0.001)


class RecallSettings(Section):
    """How recall is fitted, and how it chooses candidates."""

    kernel_rows: int = setting(12_000, "With more rows, the scorers use linear solvers.", ge=0)
    target: float = setting(0.95, "Share of the true labels that the candidates should hold.", gt=0, le=1)
    min_score: float | None = setting(
        None, "The score that makes a label a candidate. Unset, it is fitted to `target`.", ge=0, lt=1
    )
    max_candidates: int = setting(8, "The most for one text, even if `target` is then missed.", ge=1, le=1000)
    rare_boost: float = setting(
        12,
        "For `multi`: how far the scores of rare labels are stretched. More finds more of their texts, and "
        "gives more wrong answers. 0 is off.",
        ge=0,
        le=100,
    )


class UnlabeledSettings(Section):
    """Semi-supervised learning from a pool of unlabelled texts."""

    methods: tuple[Literal["neighbourhood", "propagation", "self-training", "enlarge"], ...] = setting(
        ("neighbourhood", "self-training"),
        "Any of `neighbourhood`, `self-training`, `propagation` and `enlarge`.",
    )
    shares: tuple[Annotated[float, Field(gt=0, le=1)], ...] = setting(
        (0.2, 0.4, 0.6), "The most of the pool that each round pseudo-labels.", max_length=20
    )
    min_score: float = setting(0.3, "The lowest threshold for any label.", ge=0, lt=1)
    true_weight: float = setting(
        3.0, "What a labelled row weighs against a pseudo-labelled one.", ge=1, le=1000
    )
    misses: int = setting(2, "A loop ends after this many rounds in a row that were not kept.", ge=1)
    neighbours: int = setting(15, "For `neighbourhood` and `propagation`.", ge=1, le=200)
    least_kinship: float = setting(
        0.75, "A pool that is less similar to the labelled texts is not used. 0 uses any.", ge=0, le=1
    )
    most_rows: int = setting(
        8000,
        "The most pool texts that are used, up to 16,000. Memory grows with its square.",
        ge=1,
        le=16_000,
    )
    prevalence: bool | None = setting(
        None,
        "Whether the labels that are common in the pool are favoured. Unset, it is true for the preset "
        "`best` if the labels have about equally many rows, else false.",
    )


class RerankSettings(Methods):
    """The cross-encoder, its tuning and its fusion with recall."""

    enabled: bool = setting(True, "Whether the model has a reranker. The preset `fast` turns it off.")
    backbone: str | None = setting(
        None, "What `--reranker` sets. Unset, it is `--backbone`, or else chosen by language."
    )
    layout: Literal["packed", "pairs"] | None = setting(
        None,
        "`packed`, or `pairs`, where the text and the candidate read each other. Unset, it is `packed` "
        "where the backbone allows, unless that is a cross-encoder that is not tuned.",
    )
    hypothesis: str | None = setting(
        None,
        "The words around `{label}` that the reranker reads, in the layout `pairs`. Unset, there are none, "
        "or for an NLI model it is `This text is about {label}.` in Chinese or English.",
        max_length=200,
    )
    train_on: Literal["candidates", "sampled"] = setting(
        "candidates",
        "Recall's `candidates`, or `sampled` pairs as `labelpair pairs` makes them. `--pairs` overrides it.",
    )
    loss: Literal["softmax", "binary"] | None = setting(
        None,
        "`softmax` over a text's candidates, or `binary`. Unset, it is `softmax` for the task `single`, "
        "else `binary`.",
    )
    candidate_tokens: int = setting(24, "How much of a candidate is read.", ge=4, le=256)
    tuned_layers: int = setting(6, "Layers to tune, from the top.", ge=0)
    epochs: int = setting(
        3, "The most passes over the training rows. With 0, a cross-encoder is used as it is.", ge=0, le=1000
    )
    token_budget: int | None = setting(
        None,
        "Tuning stops after this many tokens. A last epoch that has begun is finished. Raise it on a GPU. "
        "Unset, it is 30 for each row, from 60,000 to 150,000.",
        ge=1,
    )
    warm_up: bool | None = setting(
        None,
        "Whether tuning starts on pseudo-labels, where the budget lasts for the true ones. Unset, it does "
        "not.",
    )
    learning_rate: float = setting(1e-4, "The optimiser's peak rate.", gt=0, le=1)
    folds: int | None = setting(
        None,
        "Up to 10. The reranker is the mean of a tuning without each fold. Unset, it is 1, or 3 for few "
        "rows of named labels with no `--dev` or `--pairs`. Under `balanced`, rules, keywords or a "
        "`token_budget` keep it at 1 too.",
        ge=1,
        le=10,
    )
    held_out_share: float = setting(
        0.2,
        "Rows for weighing the reranker, about 1,200 at most. Not used with `--dev` or folds.",
        gt=0,
        le=0.5,
    )
    fuse: bool = setting(True, "If false, the reranker alone judges the candidates, on every row.")
    max_loss: float | None = setting(
        None,
        "The expected accuracy that `auto` may give up for speed. `predict --max-loss` overrides it. Unset, "
        "it is 0 for the preset `best`, 0.003 with a pool or where most texts have a title to read first, "
        "else 0.0005.",
        ge=0,
        le=1,
    )

    @model_validator(mode="after")
    def _hypothesis_can_be_read(self) -> Self:
        if self.hypothesis is not None and self.hypothesis.count("{label}") != 1:
            raise ValueError(f"`hypothesis` must have {{label}} once, unlike {self.hypothesis!r}")
        if self.hypothesis and self.layout == "packed":
            raise ValueError('`hypothesis` needs `layout = "pairs"`')
        return self

    def budget_for(self, rows: int) -> int:
        """Unless it is set, it grows with the rows, or most of a large set would never be read."""
        return self.token_budget or min(max(30 * rows, 60_000), 150_000)


class ExportSettings(Section):
    """The precision of the ONNX graphs."""

    cpu: NumberFormat = setting(
        "int8",
        "`int8`, `int8-blocks`, `float16` or `float32`. A graph that changes the answers too much falls "
        "back to a finer precision by itself.",
    )
    gpu: Literal["float16", "float32"] = setting("float16", "`float16` or `float32`, with the same fallback.")


class Settings(Section):
    """All the settings of a training. The model's manifest records them."""

    preset: Preset = setting(
        "balanced",
        "`fast` turns the encoder and the reranker off. `balanced` has both. `best` adds views, and trades "
        "no accuracy for speed.",
    )
    task: Task | None = setting(
        None, "`single` or `multi`. Unset, it is `single` if every row has exactly one label, else `multi`."
    )
    language: Language | None = setting(
        None,
        "`zh`, `en` or `other`. It picks the backbones, the prompt and the n-grams. Unset, it is detected "
        "from the texts.",
    )
    threshold: float | None = setting(
        None, "For `multi`: the score that a label must reach. Unset, it is fitted.", gt=0, lt=1
    )
    seed: int = setting(0, "For every random choice.", ge=0, lt=2**32)
    profiles: ProfileSettings = setting(ProfileSettings(), "What represents each label.")
    pairs: PairSettings = setting(PairSettings(), "How text-label pairs are sampled.")
    lexical: LexicalSettings = setting(LexicalSettings(), "Recall's n-gram scorer.")
    encoder: EncoderSettings = setting(EncoderSettings(), "Recall's frozen encoder.")
    views: tuple[ViewSettings, ...] = setting(
        (),
        "Each `[[views]]` table adds a pass of a frozen backbone, up to eight. Those that you give, or "
        "`views = []`, replace those of the preset `best`.",
        max_length=8,
    )
    classifiers: tuple[ClassifierSettings, ...] = setting(
        (),
        "Each `[[classifiers]]` table adds a fine-tuned classifier, up to eight. Those that you give, or "
        "`classifiers = []`, replace that of the preset `best`.",
        max_length=8,
    )
    recall: RecallSettings = setting(RecallSettings(), "How candidates are chosen.")
    unlabeled: UnlabeledSettings = setting(UnlabeledSettings(), "Semi-supervised learning.")
    rerank: RerankSettings = setting(RerankSettings(), "The cross-encoder.")
    export: ExportSettings = setting(ExportSettings(), "The precision of the ONNX graphs.")

    @property
    def preset_rules(self) -> BalancedPreset:
        return PRESETS[self.preset]

    def max_loss_for(self, *, for_speed: bool) -> float:
        given = self.rerank.max_loss
        return self.preset_rules.max_loss(for_speed=for_speed) if given is None else given

    @property
    def has_only_preset_classifier(self) -> bool:
        """Nobody asked for the preset's own, so it is left out where it would be in the way."""
        return self.classifiers == (self.preset_rules.classifier,)

    @model_validator(mode="after")
    def _further_scorers_have_an_encoder(self) -> Self:
        if (self.views or self.classifiers) and not self.encoder.enabled:
            raise ValueError(
                "`views` and `classifiers` build on the encoder, which the preset fast or "
                "`encoder.enabled` has turned off"
            )
        if self.encoder.titles_first and self.views:
            raise ValueError("`views` can't be added to `encoder.titles_first`. Set that to false")
        return self
