"""The further views that the preset `best` takes of a user's texts."""

from collections.abc import Sequence

from paircore.method_settings import ViewSettings
from paircore.records import Record
from paircore.settings import Settings
from rerank.default_backbones import BACKBONES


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


def _mostly_titled(records: Sequence[Record]) -> bool:
    """A title that is all of a text has been read already."""
    titled = sum(bool(title := record.fields.get("title")) and title != record.text for record in records)
    return titled > len(records) / 2
