"""What the preset `best` chooses from a user's texts. A model keeps these choices when its labels change."""

from collections.abc import Sequence
from statistics import median

from paircore.method_settings import ViewSettings
from paircore.records import Record
from paircore.settings import Settings
from rerank.default_backbones import BACKBONES
from rerank.material import Material

_MOST_OVER_MEDIAN = 1.5


def with_best_views(settings: Settings, records: Sequence[Record]) -> Settings:
    """Views that the settings give, even none, stand."""
    if settings.preset != "best" or "views" in settings.model_fields_set or not settings.encoder.enabled:
        return settings
    views, usual = [], BACKBONES[settings.language or "other"]
    if _mostly_titled(records):
        views.append(ViewSettings(template="{title}"))
    # Whoever names another backbone may be offline, and expects no other download.
    if usual.second and settings.encoder.backbone in (None, usual.recall):
        views.append(ViewSettings(backbone=usual.second))
    return settings.model_copy(update={"views": tuple(views)})


def with_best_prevalence(settings: Settings, material: Material) -> Settings:
    """About equally many rows of every label were surely picked, and say nothing of how common each is."""
    counts = [count for count in material.label_counts.values() if count]
    if (
        settings.preset != "best"
        or settings.unlabeled.prevalence is not None
        or not (material.pool and counts)
    ):
        return settings
    picked = settings.task != "multi" and max(counts) <= _MOST_OVER_MEDIAN * median(counts)
    unlabeled = settings.unlabeled.model_copy(update={"prevalence": picked})
    return settings.model_copy(update={"unlabeled": unlabeled})


def _mostly_titled(records: Sequence[Record]) -> bool:
    """A title that is all of a text has been read already."""
    titled = sum(bool(title := record.fields.get("title")) and title != record.text for record in records)
    return titled > len(records) / 2
