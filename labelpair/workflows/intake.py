"""From a user's files to checked training material, before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from os import PathLike
from pathlib import Path

from labelpair.workflows.best_preset import with_best_choices
from labelpair.workflows.earlier_model import EarlierModel
from labelpair.workflows.label_resolution import spelled_like
from labelpair.workflows.merging.files import read_annotated
from labelpair.workflows.merging.identity import without_markup
from labelpair.workflows.merging.rows import TrackedRow, merge_rows, report_changes
from labelpair.workflows.merging.tables import merge_table, with_needed_labels
from labelpair.workflows.pool import fresh_texts, take_in_pool
from labelpair.workflows.recollection import filled_fields, trained_columns
from labelpair.workflows.taxonomy import build_label_set, list_labels
from paircore.errors import DataError, SettingsError
from paircore.files.columns import Columns, remembered
from paircore.files.label_table import read_label_table
from paircore.files.reading import Data
from paircore.history import Annotation, History, RowHistory
from paircore.labels import Label, LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from paircore.splits import text_key
from pairgen.pair_reader import read_pair_set
from pairgen.placeholders import check_template
from pairgen.templates import detect_language, language_of_labels
from pairgen.words import WordSplitter
from rerank.material import Material
from rerank.stored_pool import read_pool


@dataclass(frozen=True)
class Sources:
    data: Data | None
    """`None` where the label table or the earlier model is all there is."""
    columns: Columns
    labels: Path | None = None
    dev: Data | None = None
    pairs: Path | None = None
    unlabeled: Data | None = None
    earlier: EarlierModel | None = None

    @property
    def trained_on(self) -> Columns:
        return trained_columns(self.earlier.folder) if self.earlier else Columns()

    @property
    def files(self) -> list[Path]:
        files: list[Path] = []
        for data in (self.data, self.labels, self.dev, self.unlabeled):
            if isinstance(data, str | PathLike):
                files.append(Path(data))
            elif isinstance(data, list):
                files += (Path(item) for item in data if isinstance(item, PathLike))
        return files


def take_in(sources: Sources, settings: Settings, progress: Progress) -> tuple[Material, Settings]:
    """The material, and the settings with the choices that follow from it."""
    WordSplitter(settings.profiles)  # Reads the user's word lists, so that a wrong path fails now.
    if sources.pairs and not settings.rerank.enabled:
        raise SettingsError("Pairs train the reranker, and these settings have none. Use --preset balanced.")
    columns = replace(sources.columns, language=settings.language)
    records, labels, history = _rows_and_labels(sources, columns, settings, progress)
    language_was_given, settings = bool(settings.language), _settle(settings, records, labels)
    dev: list[Record] = []
    if sources.dev is not None:
        columns = replace(columns, language=settings.language)
        table = list(labels.by_id.values())
        files, _ = _labelled_files(sources.dev, columns, "dev", sources.earlier, table, settings, progress)
        dev = [row.record for row in merge_rows([], files, progress)]
    material = Material(
        records,
        labels,
        _checked_dev(dev, records, labels, settings, progress),
        read_pair_set(sources.pairs) if sources.pairs else None,
        history=history,
    )
    # Reading them all now also keeps a bad row from waiting for the encoder to finish.
    if material.pairs and len({pair.label for pair in material.pairs.train}) < 2:
        raise DataError(f"The pairs in {sources.pairs} all have the same label. Add both 0s and 1s.")
    _warn_of_idle_options(material, settings, progress)
    for view in (*settings.views, *settings.classifiers) if records else ():
        check_template(view.template, records)
    kind = "one label" if settings.task == "single" else "any number of labels"
    progress.note(f"{len(records):,} labelled texts, {len(labels):,} labels, {kind} to a text.")
    if records and (bare := list(compress(labels.ids, material.bare))):
        progress.note(f"There are no examples of {list_labels(bare)}, so only their words are matched.")
    pool = sources.unlabeled
    if pool is None and sources.earlier:
        pool = fresh_texts(read_pool(sources.earlier.folder), material) or None
    if pool is not None:
        columns = remembered(replace(columns, language=settings.language), sources.trained_on)
        columns = replace(columns, fields=tuple(filled_fields(records)))
        material = replace(material, pool=take_in_pool(pool, columns, material, settings, progress))
    if not (records or language_was_given):
        settings = _with_guessed_language(settings, material, progress)
    return material, with_best_choices(settings, material)


def _rows_and_labels(
    sources: Sources, columns: Columns, settings: Settings, progress: Progress
) -> tuple[list[Record], LabelSet, History]:
    if sources.data is None and not (sources.labels or sources.earlier):
        raise SettingsError("There is nothing to learn from. Give labelled rows, or a table with --labels.")
    earlier = sources.earlier
    table, seen_table = _label_table(sources, columns)
    files, from_paths = (
        ([], [])
        if sources.data is None
        else _labelled_files(sources.data, columns, "training", earlier, table, settings, progress)
    )
    rows = _with_stored_rows(earlier, files, progress) if earlier else merge_rows([], files, progress)
    if earlier:
        earlier.warn_of_headings([row.record for row in rows], progress)
        used = (label for row in rows for label in row.record.labels or ())
        table = with_needed_labels(table, earlier.labels, used)
    if not rows:
        # As rows, the table's examples can be held out, to calibrate on.
        rows = [
            TrackedRow(Record(f"{label.id}-{number}", {"text": text}, (label.id,)), RowHistory(False, (tag,)))
            for label in table
            for tag in [Annotation("tag", "", (label.id,), (label.id,))]
            for number, text in enumerate(label.examples, 1)
        ]
        table = [replace(label, examples=()) for label in table]
    records = [row.record for row in rows]
    # The user's table says for itself whether a label with nothing below it is still wanted.
    listed = {label.id for label in seen_table if sources.labels} - {label.parent for label in seen_table}
    headings = [each.id for each in earlier.labels.headings if each.id not in listed] if earlier else []
    columns = remembered(columns, sources.trained_on)
    labels = build_label_set(records, table, columns, progress, headings, from_paths)
    return records, labels, History([row.history for row in rows], seen_table)


def _label_table(sources: Sources, columns: Columns) -> tuple[list[Label], Sequence[Label]]:
    """The labels to start from, and the table that the new model will have seen."""
    earlier = sources.earlier
    if not sources.labels:
        return (list(earlier.labels.by_id.values()), earlier.history.table) if earlier else ([], [])
    given = read_label_table(
        sources.labels, columns.encoding, columns.sheet if sources.data is None else None
    )
    if not earlier:
        return given, given
    given = spelled_like(given, earlier.labels.by_id.values())
    return merge_table(given, earlier.history.table, earlier.labels, earlier.retired), given


def _labelled_files(
    data: Data,
    columns: Columns,
    purpose: str,
    earlier: EarlierModel | None,
    table: Sequence[Label],
    settings: Settings,
    progress: Progress,
) -> tuple[list[list[TrackedRow]], list[Label]]:
    """The usable rows of each file, and the labels that their paths bring."""
    read = read_annotated(data, columns, earlier, table, progress)
    files = read.usable(purpose, progress)
    if earlier:
        files = earlier.without_removed(files, table, settings.task == "multi", progress)
    return files, read.from_paths


def _with_stored_rows(
    earlier: EarlierModel, files: list[list[TrackedRow]], progress: Progress
) -> list[TrackedRow]:
    stored = [replace(row, record=without_markup(row.record)) for row in earlier.tracked_rows]
    if not earlier.keep_rows:
        report_changes(stored, rows := merge_rows([], files, progress), progress)
        return rows
    rows = merge_rows(stored, files, progress)
    if files and (kept := len({*map(id, stored)} & {*map(id, rows)})):
        progress.note(
            f"Kept {kept:,} rows of {earlier.folder.path} that the files lack. "
            "To leave them out, add --replace-rows."
        )
    return rows


def _with_guessed_language(settings: Settings, material: Material, progress: Progress) -> Settings:
    if texts := material.pool or material.dev:
        return settings.model_copy(update={"language": detect_language(texts)})
    language = {"zh": "Chinese", "en": "English"}.get(settings.language or "", "of any language")
    progress.note(
        f"The texts are taken to be {language}, like the labels. If not, set `language` in --config."
    )
    return settings


def _warn_of_idle_options(material: Material, settings: Settings, progress: Progress) -> None:
    if material.dev and not (settings.rerank.enabled and settings.rerank.fuse):
        progress.warn("The dev rows are not used: they weigh a fused reranker, and these settings have none.")
    if settings.encoder.backbone and not (settings.encoder.enabled or settings.rerank.enabled):
        progress.warn("The backbone is not used: these settings have no encoder and no reranker.")
    if settings.threshold and settings.task == "single":
        progress.warn("`threshold` is not used: each text gets its best label. It needs --task multi.")


def _settle(settings: Settings, records: Sequence[Record], labels: LabelSet) -> Settings:
    odd = _first_without_one_label(records)
    task = settings.task or ("multi" if odd else "single")
    if task == "single" and odd and not odd.labels:
        raise DataError(
            f"Row {odd.id} says that no label fits, but the task is single. Clear that cell, give such rows "
            "a label such as Other, or use --task multi."
        )
    if task == "single" and odd:
        raise DataError(
            f"The task is single, but row {odd.id} has {len(odd.labels or ())} labels. "
            "Mend it, or use --task multi."
        )
    loss = settings.rerank.loss or ("softmax" if task == "single" else "binary")
    rerank = settings.rerank.model_copy(update={"loss": loss})
    language = settings.language or (detect_language(records) if records else language_of_labels(labels))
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
