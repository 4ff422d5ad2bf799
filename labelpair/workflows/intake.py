"""From a user's files to checked training material, before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labelpair.workflows.pool import take_in_pool
from labelpair.workflows.revisions import read_revised
from labelpair.workflows.taxonomy import build_label_set, list_labels
from paircore.errors import DataError, SettingsError
from paircore.files.columns import Columns
from paircore.files.label_table import read_label_table
from paircore.files.reading import Data
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from paircore.splits import text_key
from pairgen.pair_reader import read_pair_set
from pairgen.templates import detect_language
from pairgen.words import WordSplitter
from rerank.material import Material


@dataclass(frozen=True)
class Sources:
    data: Data
    columns: Columns
    labels: Path | None = None
    dev: Data | None = None
    pairs: Path | None = None
    unlabeled: Data | None = None


def take_in(sources: Sources, settings: Settings, progress: Progress) -> tuple[Material, Settings]:
    """The material, and the settings with the choices that follow from it."""
    WordSplitter(settings.profiles)  # Reads the user's word lists, so that a wrong path fails now.
    if sources.pairs and not settings.rerank.enabled:
        raise SettingsError("Pairs train the reranker, and these settings have none. Use --preset balanced.")
    records = _usable(sources.data, sources.columns, "training", progress)
    table = read_label_table(sources.labels, sources.columns.encoding) if sources.labels else []
    labels = build_label_set(records, table, sources.columns, progress)
    dev = [] if sources.dev is None else _usable(sources.dev, sources.columns, "dev", progress)
    settings = _settle(settings, records)
    material = Material(
        records,
        labels,
        _checked_dev(dev, records, labels, settings, progress),
        read_pair_set(sources.pairs) if sources.pairs else None,
    )
    # Reading them all now also keeps a bad row from waiting for the encoder to finish.
    if material.pairs and len({pair.label for pair in material.pairs.train}) < 2:
        raise DataError(f"The pairs in {sources.pairs} all have the same label. Add both 0s and 1s.")
    _warn_of_idle_options(material, settings, progress)
    kind = "one label" if settings.task == "single" else "any number of labels"
    progress.note(f"{len(records):,} labelled texts, {len(labels):,} labels, {kind} to a text.")
    if sources.unlabeled is not None:
        pool = take_in_pool(sources.unlabeled, sources.columns, material, settings, progress)
        material = replace(material, pool=pool)
    return material, settings


def _warn_of_idle_options(material: Material, settings: Settings, progress: Progress) -> None:
    if material.dev and not (settings.rerank.enabled and settings.rerank.fuse):
        progress.warn("The dev rows are not used: they weigh a fused reranker, and these settings have none.")
    if settings.encoder.backbone and not (settings.encoder.enabled or settings.rerank.enabled):
        progress.warn("The backbone is not used: these settings have no encoder and no reranker.")
    if settings.threshold and settings.task == "single":
        progress.warn("`threshold` is not used: each text gets its best label. It needs --task multi.")


def _usable(data: Data, columns: Columns, purpose: str, progress: Progress) -> list[Record]:
    records = read_revised(data, columns, progress)
    labelled = [record for record in records if record.labels is not None]
    usable = [record for record in labelled if record.text]
    if not usable:
        raise DataError(
            f"None of the {len(records):,} {purpose} rows has both a text and a label. "
            "Fill in the labels, or name the right columns with --text-col and --label-col."
        )
    for count, lack in ((len(records) - len(labelled), "label"), (len(labelled) - len(usable), "text")):
        if count:
            progress.warn(f"Left out {count:,} of the {purpose} rows, which have no {lack}.")
    return usable


def _settle(settings: Settings, records: Sequence[Record]) -> Settings:
    odd = _first_without_one_label(records)
    task = settings.task or ("multi" if odd else "single")
    if task == "single" and odd:
        raise DataError(
            f"The task is single, but row {odd.id} has {len(odd.labels or ())} labels. "
            "Mend it, or use --task multi."
        )
    loss = settings.rerank.loss or ("softmax" if task == "single" else "binary")
    rerank = settings.rerank.model_copy(update={"loss": loss})
    language = settings.language or detect_language(records)
    return settings.model_copy(update={"task": task, "language": language, "rerank": rerank})


def _checked_dev(
    dev: Sequence[Record], records: Sequence[Record], labels: LabelSet, settings: Settings, progress: Progress
) -> list[Record]:
    if unknown := sorted({label for record in dev for label in record.labels or ()} - set(labels.ids)):
        raise DataError(
            f"The training rows lack the dev rows' {list_labels(unknown)}. Move some of them to training."
        )
    if settings.task == "single" and (odd := _first_without_one_label(dev)):
        raise DataError(
            f"Dev row {odd.id} has {len(odd.labels or ())} labels, but the task is single. Use --task multi."
        )
    texts = {text_key(record.text) for record in records}
    texts |= {text_key(text) for label in labels for text in label.examples}
    groups = {record.group for record in records} - {None}
    fresh = [record for record in dev if text_key(record.text) not in texts and record.group not in groups]
    if len(fresh) < len(dev):
        progress.warn(
            f"Left out {len(dev) - len(fresh):,} of the dev rows, whose text or group is in training."
        )
    return fresh


def _first_without_one_label(records: Sequence[Record]) -> Record | None:
    return next((record for record in records if len(record.labels or ()) != 1), None)
