"""The settings that follow from the training data."""

from collections.abc import Sequence

from paircascade.training.data import TrainingData
from paircore.errors import DataError
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from pairgen.templates import detect_language, language_of_labels


def with_detected_language(settings: Settings, training_data: TrainingData, progress: Progress) -> Settings:
    if texts := training_data.pool or training_data.dev:
        return settings.model_copy(update={"language": detect_language(texts)})
    language = {"zh": "Chinese", "en": "English"}.get(settings.language or "", "of any language")
    progress.note(
        f"The texts are taken to be {language}, like the labels. If not, set `language` in --config."
    )
    return settings


def warn_of_unused_options(settings: Settings, progress: Progress) -> None:
    if settings.encoder.backbone and not (settings.encoder.enabled or settings.rerank.enabled):
        progress.warn("The backbone is not used: these settings have no encoder and no reranker.")
    if settings.threshold and settings.task == "single":
        progress.warn("`threshold` is not used: each text gets its best label. It needs --task multi.")


def with_inferred_settings(settings: Settings, records: Sequence[Record], labels: LabelSet) -> Settings:
    odd = first_with_several_labels(records)
    task = settings.task or ("multi" if odd else "single")
    if task == "single" and odd:
        raise DataError(
            f"The task is single, but row {odd.id} has {len(odd.labels or ())} labels. "
            "Mend it, or use --task multi."
        )
    loss = settings.rerank.loss or ("softmax" if task == "single" else "binary")
    rerank = settings.rerank.model_copy(update={"loss": loss})
    language = settings.language or (detect_language(records) if records else language_of_labels(labels))
    return settings.model_copy(update={"task": task, "language": language, "rerank": rerank})


def first_with_several_labels(records: Sequence[Record]) -> Record | None:
    return next((record for record in records if len(record.labels or ()) > 1), None)
