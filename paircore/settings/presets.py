"""All that the presets decide. A setting that the user gives always stands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, Any, ClassVar

from paircore.labels import LabelSet
from paircore.records import Record
from paircore.settings.backbones import BACKBONES
from paircore.settings.methods import ClassifierSettings, ViewSettings

if TYPE_CHECKING:
    from paircore.settings.schema import Settings

_RERANK_FOLDS = 3
_ROWS_FOR_FOLDS = range(50, 500)
"""A fifth of fewer rows fits no weight at all. A fifth of more fits a fair one, and folds take long."""
_FOR_ONE_TUNING = {"token_budget", "warm_up", "train_on", "held_out_share"}
_UNTITLED_TOKENS = 256
_MOST_OVER_MEDIAN = 1.5
_MOST_WORDS_OF_SHORT_TEXTS = 40
_MOST_ROWS_FOR_A_CLASSIFIER = 2000
_BYTES_OF_LONG_TEXTS = 450
"""In UTF-8: 150 Chinese characters or 70 English words, which are about three times a first sentence."""


class BalancedPreset:
    """The default: n-grams, an encoder and a reranker. Another preset overrides what it does otherwise."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values that replace the schema's."""
    derived: tuple[str, ...] = (
        "encoder.enabled",
        "encoder.titles_first",
        "rerank.enabled",
        "views",
        "classifiers",
    )
    """The settings that a warm start under another preset does not inherit."""
    classifier: ClassifierSettings | None = None
    """The one that `choose` may add."""

    def max_loss(self, *, for_speed: bool) -> float:
        """Only an exit by a student or by the title saves enough time to be worth the larger loss."""
        return 0.003 if for_speed else 0.0005

    def rerank_folds(self, settings: Settings, records: Sequence[Record], labels: LabelSet) -> int:
        """For a fused reranker that has no dev rows, and few enough rows to be weighed on them all."""
        is_set = any(settings.rerank.model_dump(include=_FOR_ONE_TUNING, exclude_defaults=True).values())
        # Beside these a reranker seldom helps, and one tuning can be stopped early.
        has_rules = any(label.rule or label.keywords or label.codes for label in labels.by_id.values())
        # A multi-label row holds a decision for every candidate, so a few rows tell enough.
        is_few = settings.task != "multi" and len(records) in _ROWS_FOR_FOLDS
        return _folds(records, labels) if is_few and not (is_set or has_rules) else 1

    def choose(
        self,
        settings: Settings,
        records: Sequence[Record],
        labels: LabelSet,
        pool: Sequence[Record],
        whole_pool: bool,
    ) -> Settings:
        """Fill in what depends on the data. `whole_pool` is false if only a part of the pool will be used."""
        encoder, has_others = settings.encoder, bool(settings.views or settings.classifiers)
        if encoder.titles_first is None and encoder.enabled:
            # Whoever sets how much is read, or adds views, wants no less than that.
            is_free = not has_others and "max_tokens" not in encoder.model_fields_set
            # A first sentence tells a long text's subject, but not each of several labels.
            suits = mostly_titled(records or pool, "abstract") or (
                settings.task == "single" and _mostly_long(records)
            )
            encoder = encoder.model_copy(update={"titles_first": is_free and suits})
        return settings.model_copy(update={"encoder": encoder})


class FastPreset(BalancedPreset):
    """N-grams alone."""

    defaults: ClassVar[Mapping[str, Any]] = {"encoder": {"enabled": False}, "rerank": {"enabled": False}}


class BestPreset(BalancedPreset):
    """Adds views, a classifier, folds and label priors where they help, and trades no accuracy for speed."""

    derived = (*BalancedPreset.derived, "unlabeled.prevalence")
    classifier: ClassifierSettings = ClassifierSettings(head="prototype", tuned_layers=3, max_tokens=64)

    def max_loss(self, *, for_speed: bool) -> float:
        return 0

    def rerank_folds(self, settings: Settings, records: Sequence[Record], labels: LabelSet) -> int:
        return _folds(records, labels)

    def choose(
        self,
        settings: Settings,
        records: Sequence[Record],
        labels: LabelSet,
        pool: Sequence[Record],
        whole_pool: bool,
    ) -> Settings:
        encoder, unlabeled, given = settings.encoder, settings.unlabeled, settings.model_fields_set
        titled = mostly_titled(records)
        chosen: dict[str, Any] = {}
        # Where no title sums a text up, more of it is read. Other backbones may have no room for that.
        is_fixed = encoder.backbone or settings.rerank.backbone or "max_tokens" in encoder.model_fields_set
        if records and not (titled or is_fixed):
            chosen["encoder"] = encoder.model_copy(update={"max_tokens": _UNTITLED_TOKENS})
        if encoder.enabled and "views" not in given and not encoder.titles_first:
            chosen["views"] = self._views(settings, titled, has_rows=bool(records))
        # A classifier would water down what a pool says of prevalence.
        if "classifiers" not in given and not pool and self._suits_classifier(settings, records, labels):
            chosen["classifiers"] = (self.classifier,)
        counts = Counter(label for record in records for label in set(record.labels or ())).values()
        if unlabeled.prevalence is None and pool and counts:
            # About equally many rows of every label were surely picked, and say nothing of how common it is.
            picked = settings.task != "multi" and max(counts) <= _MOST_OVER_MEDIAN * median(counts)
            # Of a larger pool only the nearest texts are used, and they are no fair sample.
            chosen["unlabeled"] = unlabeled.model_copy(update={"prevalence": picked and whole_pool})
        return settings.model_copy(update=chosen)

    def _views(self, settings: Settings, titled: bool, *, has_rows: bool) -> tuple[ViewSettings, ...]:
        usual = BACKBONES[settings.language or "other"]
        views = [ViewSettings(template="{title}")] if titled else []
        # Whoever names another backbone may be offline, and expects no other download.
        if settings.encoder.backbone in (None, usual.recall):
            names = [usual.second, usual.third] if has_rows and not titled else [usual.second]
            views += [ViewSettings(backbone=name) for name in names if name]
        return tuple(views)

    def _suits_classifier(self, settings: Settings, records: Sequence[Record], labels: LabelSet) -> bool:
        """Tuning helps a sentence encoder, as English has, and is quick on a few short texts."""
        return (
            (settings.language, settings.task) == ("en", "single")
            and settings.encoder.enabled
            and settings.encoder.backbone in (None, BACKBONES["en"].recall)
            and self.classifier.folds * len(labels) <= len(records) <= _MOST_ROWS_FOR_A_CLASSIFIER
            and median(len(record.text.split()) for record in records) <= _MOST_WORDS_OF_SHORT_TEXTS
        )


PRESETS: dict[str, BalancedPreset] = {
    "fast": FastPreset(),
    "balanced": BalancedPreset(),
    "best": BestPreset(),
}


def without_open_choices(settings: Settings) -> dict[str, Any]:
    """For a model that has no rows. What was not given is then chosen afresh once there are some."""
    values = settings.model_dump(mode="json", exclude={"views"} - settings.model_fields_set)
    if "max_tokens" not in settings.encoder.model_fields_set:
        del values["encoder"]["max_tokens"]
    return values


def _folds(records: Sequence[Record], labels: LabelSet) -> int:
    """A share of few rows is too small to weigh a reranker on, and it does most for labels with names."""
    suits = _RERANK_FOLDS * len(labels) <= len(records) and all(label.wording for label in labels.own)
    return _RERANK_FOLDS if suits else 1


def _mostly_long(records: Sequence[Record]) -> bool:
    return sum(len(each.text.encode()) >= _BYTES_OF_LONG_TEXTS for each in records) > len(records) / 2


def mostly_titled(records: Sequence[Record], beside: str | None = None) -> bool:
    """A title that is all of a text has been read already. `beside` is a field that they must have too."""
    titled = sum(
        bool(title := each.fields.get("title"))
        and title != each.text
        and bool(each.fields.get(beside or "title"))
        for each in records
    )
    return titled > len(records) / 2
