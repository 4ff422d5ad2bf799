"""What the preset `best` chooses from a user's texts. A change of labels keeps all but the classifier."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from labelpair_recall.semi_supervised.pool import most_rows
from paircascade.training.data import TrainingData
from paircore.records import Record
from paircore.settings.backbones import BACKBONES
from paircore.settings.methods import CLASSIFIER_OF_BEST, ViewSettings
from paircore.settings.schema import Settings

_MOST_OVER_MEDIAN = 1.5
_UNTITLED_TOKENS = 256
_MOST_WORDS_OF_SHORT_TEXTS = 40
_MOST_ROWS_FOR_A_CLASSIFIER = 2000


def with_best_choices(settings: Settings, training_data: TrainingData) -> Settings:
    settings = with_best_views(with_best_length(settings, training_data.records), training_data.records)
    return with_best_prevalence(with_best_classifier(settings, training_data), training_data)


def with_best_views(settings: Settings, records: Sequence[Record]) -> Settings:
    """Views that the settings give, even none, stand."""
    if settings.preset != "best" or "views" in settings.model_fields_set or not settings.encoder.enabled:
        return settings
    titled, usual = _mostly_titled(records), BACKBONES[settings.language or "other"]
    views = [ViewSettings(template="{title}")] if titled else []
    # Whoever names another backbone may be offline, and expects no other download.
    if settings.encoder.backbone in (None, usual.recall):
        names = [usual.second, usual.third] if records and not titled else [usual.second]
        views += [ViewSettings(backbone=name) for name in names if name]
    return settings.model_copy(update={"views": tuple(views)})


def with_best_length(settings: Settings, records: Sequence[Record]) -> Settings:
    """Where no title sums a text up, more of it is read. Other backbones may have no room for that."""
    named = settings.encoder.backbone or settings.rerank.backbone
    given = named or "max_tokens" in settings.encoder.model_fields_set
    if settings.preset != "best" or given or not records or _mostly_titled(records):
        return settings
    encoder = settings.encoder.model_copy(update={"max_tokens": _UNTITLED_TOKENS})
    return settings.model_copy(update={"encoder": encoder})


def with_best_classifier(settings: Settings, training_data: TrainingData) -> Settings:
    """Tuning helps a sentence encoder, as English has, and is quick on a few short texts."""
    records = training_data.records
    suits = (
        (settings.preset, settings.language, settings.task) == ("best", "en", "single")
        and settings.encoder.enabled
        and not training_data.pool  # A classifier would water down what a pool says of prevalence.
        and settings.encoder.backbone in (None, BACKBONES["en"].recall)
        and CLASSIFIER_OF_BEST.folds * len(training_data.labels)
        <= len(records)
        <= _MOST_ROWS_FOR_A_CLASSIFIER
        and median(len(record.text.split()) for record in records) <= _MOST_WORDS_OF_SHORT_TEXTS
    )
    if not suits or "classifiers" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"classifiers": (CLASSIFIER_OF_BEST,)})


def with_best_prevalence(settings: Settings, training_data: TrainingData) -> Settings:
    """About equally many rows of every label were surely picked, and say nothing of how common each is."""
    counts = [count for count in training_data.label_counts.values() if count]
    if (
        settings.preset != "best"
        or settings.unlabeled.prevalence is not None
        or not (training_data.pool and counts)
    ):
        return settings
    picked = settings.task != "multi" and max(counts) <= _MOST_OVER_MEDIAN * median(counts)
    # Of a larger pool only the nearest texts are used, and they are no fair sample.
    whole = len(training_data.pool) <= most_rows(len(training_data.records), settings)
    unlabeled = settings.unlabeled.model_copy(update={"prevalence": picked and whole})
    return settings.model_copy(update={"unlabeled": unlabeled})


def without_open_choices(settings: Settings) -> dict[str, Any]:
    """For a model that has no rows. What was not given is then chosen afresh once there are some."""
    values = settings.model_dump(mode="json", exclude={"views"} - settings.model_fields_set)
    if "max_tokens" not in settings.encoder.model_fields_set:
        del values["encoder"]["max_tokens"]
    return values


def _mostly_titled(records: Sequence[Record]) -> bool:
    """A title that is all of a text has been read already."""
    titled = sum(bool(title := record.fields.get("title")) and title != record.text for record in records)
    return titled > len(records) / 2
