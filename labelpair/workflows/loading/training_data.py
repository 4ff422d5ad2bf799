"""From a user's files to checked training data, before any long work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from labelpair.workflows.loading.input_checks import filled_fields, paths_in, trained_columns
from labelpair.workflows.loading.label_space import with_none_fits, without_label_codes
from labelpair.workflows.loading.pool import fresh_texts, load_pool
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.merging.files import read_annotated
from labelpair.workflows.merging.identity import without_markup
from labelpair.workflows.merging.rows import TrackedRow, merge_rows, report_changes
from labelpair.workflows.merging.tables import merge_table, with_needed_labels
from labelpair.workflows.taxonomy.label_set import build_label_set, list_labels
from labelpair.workflows.taxonomy.resolution import spelled_like
from paircascade.storage.save import read_pool
from paircascade.training.data import TrainingData
from paircore.errors import DataError, SettingsError
from paircore.io.columns.options import Columns, remembered
from paircore.io.read.label_table import LabelTable, read_label_table
from paircore.io.read.sources import Data
from paircore.labels import Label, LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import text_key
from paircore.store.history import Annotation, History, RowHistory
from pairgen.io.reader import read_pair_set
from pairgen.placeholders import check_template
from pairgen.templates import detect_language, language_of_labels
from pairgen.words import WordSplitter


@dataclass(frozen=True)
class Sources:
    """All that a user gives to training, before it is read."""

    data: Data | None
    """`None` where the label table or the warm start is all there is."""
    columns: Columns
    labels: LabelTable | None = None
    dev: Data | None = None
    pairs: Path | None = None
    unlabeled: Data | None = None
    warm_start: WarmStart | None = None

    @property
    def trained_on(self) -> Columns:
        return trained_columns(self.warm_start.folder) if self.warm_start else Columns()

    @property
    def files(self) -> list[Path]:
        return paths_in(self.data, self.labels, self.dev, self.unlabeled)


def load_training_data(
    sources: Sources, settings: Settings, progress: Progress
) -> tuple[TrainingData, Settings]:
    """The training data, and the settings with the choices that follow from it."""
    WordSplitter(settings.profiles)  # Reads the user's word lists, so that a wrong path fails now.
    if sources.pairs and not settings.rerank.enabled:
        raise SettingsError("Pairs train the reranker, and these settings have none. Use --preset balanced.")
    columns = replace(sources.columns, language=settings.language)
    records, labels, history = _rows_and_labels(sources, columns, settings, progress)
    language_was_given = bool(settings.language)
    settings = _with_inferred_settings(settings, records, labels)
    dev: list[Record] = []
    if sources.dev is not None:
        columns = replace(columns, language=settings.language)
        table = list(labels.by_id.values())
        files, _ = _labelled_files(sources.dev, columns, "dev", sources.warm_start, table, settings, progress)
        dev = [row.record for row in merge_rows([], files, progress)]
    training_data = TrainingData(
        records,
        labels,
        _checked_dev(dev, records, labels, settings, progress),
        read_pair_set(sources.pairs) if sources.pairs else None,
        history=history,
    )
    # Reading them all now also keeps a bad row from waiting for the encoder to finish.
    if training_data.pairs and len({pair.label for pair in training_data.pairs.train}) < 2:
        raise DataError(f"The pairs in {sources.pairs} all have the same label. Add both 0s and 1s.")
    _warn_of_unused_options(settings, progress)
    for view in (*settings.views, *settings.classifiers) if records else ():
        check_template(view.template, records)
    kind = "one label" if settings.task == "single" else "any number of labels"
    progress.note(f"{len(records):,} labelled texts, {len(labels):,} labels, {kind} to a text.")
    if records and (zero_shot := list(compress(labels.ids, training_data.zero_shot))):
        progress.note(f"There are no examples of {list_labels(zero_shot)}, so only their words are matched.")
    pool = sources.unlabeled
    if pool is None and sources.warm_start:
        pool = fresh_texts(read_pool(sources.warm_start.folder), training_data) or None
    if pool is not None:
        columns = remembered(replace(columns, language=settings.language), sources.trained_on)
        columns = replace(columns, fields=tuple(filled_fields(records)))
        texts = load_pool(pool, columns, training_data, settings, progress)
        training_data = replace(training_data, pool=texts)
    if not (records or language_was_given):
        settings = _with_detected_language(settings, training_data, progress)
    training_data = with_none_fits(without_label_codes(training_data), settings)
    return training_data, training_data.with_preset_choices(settings)


def without_reranker(settings: Settings) -> Settings:
    return settings.model_copy(update={"rerank": settings.rerank.model_copy(update={"enabled": False})})


def _rows_and_labels(
    sources: Sources, columns: Columns, settings: Settings, progress: Progress
) -> tuple[list[Record], LabelSet, History]:
    if sources.data is None and sources.labels is None and not sources.warm_start:
        raise SettingsError("There is nothing to learn from. Give labelled rows, or a table with --labels.")
    warm_start = sources.warm_start
    table, seen_table = _label_table(sources, columns)
    files, from_paths = (
        ([], [])
        if sources.data is None
        else _labelled_files(sources.data, columns, "training", warm_start, table, settings, progress)
    )
    rows = _with_stored_rows(warm_start, files, progress) if warm_start else merge_rows([], files, progress)
    if warm_start:
        warm_start.warn_of_headings([row.record for row in rows], progress)
        used = (label for row in rows for label in row.record.labels or ())
        table = with_needed_labels(table, warm_start.labels, used)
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
    given = () if sources.labels is None else seen_table
    listed = {label.id for label in given} - {label.parent for label in given}
    headings = [each.id for each in warm_start.labels.headings if each.id not in listed] if warm_start else []
    columns = remembered(columns, sources.trained_on)
    labels = build_label_set(records, table, columns, progress, headings, from_paths)
    return records, labels, History([row.history for row in rows], seen_table)


def _label_table(sources: Sources, columns: Columns) -> tuple[list[Label], Sequence[Label]]:
    """The labels to start from, and the table that the new model will have seen."""
    warm_start = sources.warm_start
    if sources.labels is None:
        return (list(warm_start.labels.by_id.values()), warm_start.history.table) if warm_start else ([], [])
    given = read_label_table(
        sources.labels, columns.encoding, columns.sheet if sources.data is None else None
    )
    if not warm_start:
        return given, given
    given = spelled_like(given, warm_start.labels.by_id.values())
    return merge_table(given, warm_start.history.table, warm_start.labels, warm_start.retired), given


def _labelled_files(
    data: Data,
    columns: Columns,
    purpose: str,
    warm_start: WarmStart | None,
    table: Sequence[Label],
    settings: Settings,
    progress: Progress,
) -> tuple[list[list[TrackedRow]], list[Label]]:
    """The usable rows of each file, and the labels that their paths bring."""
    read = read_annotated(data, columns, warm_start, table, progress)
    files = read.usable(purpose, progress)
    if warm_start:
        files = warm_start.without_removed(files, table, settings.task == "multi", progress)
    return files, read.from_paths


def _with_stored_rows(
    warm_start: WarmStart, files: list[list[TrackedRow]], progress: Progress
) -> list[TrackedRow]:
    stored = [replace(row, record=without_markup(row.record)) for row in warm_start.tracked_rows]
    if not warm_start.keep_rows:
        report_changes(stored, rows := merge_rows([], files, progress), progress)
        return rows
    rows = merge_rows(stored, files, progress)
    if files and (kept := len({*map(id, stored)} & {*map(id, rows)})):
        progress.note(
            f"Kept {kept:,} rows of {warm_start.folder.path} that the files lack. "
            "To leave them out, add --replace-rows."
        )
    return rows


def _with_detected_language(settings: Settings, training_data: TrainingData, progress: Progress) -> Settings:
    if texts := training_data.pool or training_data.dev:
        return settings.model_copy(update={"language": detect_language(texts)})
    language = {"zh": "Chinese", "en": "English"}.get(settings.language or "", "of any language")
    progress.note(
        f"The texts are taken to be {language}, like the labels. If not, set `language` in --config."
    )
    return settings


def _warn_of_unused_options(settings: Settings, progress: Progress) -> None:
    if settings.encoder.backbone and not (settings.encoder.enabled or settings.rerank.enabled):
        progress.warn("The backbone is not used: these settings have no encoder and no reranker.")
    if settings.threshold and settings.task == "single":
        progress.warn("`threshold` is not used: each text gets its best label. It needs --task multi.")


def _with_inferred_settings(settings: Settings, records: Sequence[Record], labels: LabelSet) -> Settings:
    odd = _first_with_several_labels(records)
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


def _checked_dev(
    dev: Sequence[Record], records: Sequence[Record], labels: LabelSet, settings: Settings, progress: Progress
) -> list[Record]:
    if unknown := sorted({label for record in dev for label in record.labels or ()} - set(labels.ids)):
        raise DataError(
            f"The training rows lack the dev rows' {list_labels(unknown)}. Move some of them to training."
        )
    if settings.task == "single" and (odd := _first_with_several_labels(dev)):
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


def _first_with_several_labels(records: Sequence[Record]) -> Record | None:
    return next((record for record in records if len(record.labels or ()) > 1), None)
