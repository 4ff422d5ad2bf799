"""The labels and examples that a user adds to a model, from options and files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labelpair.workflows.earlier_model import EarlierModel
from labelpair.workflows.hierarchy import ids_by_name, with_code_parents, with_path_labels
from labelpair.workflows.intake import usable_rows
from labelpair.workflows.label_changes import Taxonomy
from labelpair.workflows.recollection import trained_columns, watch_fields
from labelpair.workflows.taxonomy import list_labels, named, with_ids_for_names
from paircore.errors import DataError
from paircore.files.columns import Columns, remembered
from paircore.files.reading import read_records
from paircore.labels import Label
from paircore.model_folder import ModelFolder
from paircore.progress import SILENT, Progress
from paircore.records import Record


def with_new_labels(
    taxonomy: Taxonomy,
    folder: ModelFolder,
    described: Label | Sequence[Label],
    files: list[Path],
    columns: Columns,
    progress: Progress,
) -> Taxonomy:
    """`described` is one label, whose examples need no label column, or else a table of any number."""
    model, trained_on = EarlierModel(folder), trained_columns(folder)
    labels = [described] if isinstance(described, Label) else list(described)
    taxonomy.adding(labels, [])  # So that a name that is taken fails before any file is read.
    examples: list[Record] = []
    from_paths: list[Label] = []
    for file in files if isinstance(described, Label) else ():
        rows, brought = _examples_of(labels[0], file, columns, model, progress)
        examples, from_paths = examples + rows, from_paths + brought
    if files and not isinstance(described, Label):
        examples, from_paths = usable_rows(files, columns, "example", progress, model, labels)
    watch_fields(iter(examples), folder, progress)
    examples = with_ids_for_names(model.respelled(examples, progress, labels), [*taxonomy.labels, *labels])
    if odd := next(
        (each for each in examples if len(each.labels or ()) != 1 and not taxonomy.multi_label), None
    ):
        raise DataError(
            f"The model gives a text one label, but the example {odd.id} has {len(odd.labels or ())}. "
            "Mend it, or train again with --task multi."
        )
    known = {label.id for label in taxonomy.labels}
    met = dict.fromkeys(label for each in examples for label in each.labels or ())
    columns = remembered(columns, trained_on)
    placed = with_path_labels([*taxonomy.labels, *labels], from_paths, met)
    taxonomy, labels = replace(taxonomy, labels=placed[: len(known)]), placed[len(known) :]
    labels += [Label(each) for each in met if each not in {*known, *(label.id for label in labels)}]
    if columns.label_level:
        labels = [
            each
            for each in with_code_parents([*taxonomy.labels, *labels], columns.label_level)
            if each.id not in known
        ]
    labels = list(map(named, labels))
    needed = {*met, *(label.parent for label in labels)}
    if blank := [each.id for each in labels if each.id not in needed and not each.says_something]:
        raise DataError(f"There is nothing to know {list_labels(blank)} by. Give --name or --examples.")
    model.warn_of_headings(examples, progress)
    return taxonomy.adding(labels, examples)


def _examples_of(
    label: Label, file: Path, columns: Columns, model: EarlierModel, progress: Progress
) -> tuple[list[Record], list[Label]]:
    """The rows that carry the label, and what their paths bring. If none does, the whole file is about it."""
    trained_on = trained_columns(model.folder)
    read = read_records(file, columns, labels="optional", trained_on=trained_on, progress=progress)
    if not (rows := [row for row in read if row.text]):
        raise DataError(f"No row of {file} has a text. Name the right column with --text-col.")
    rows, from_paths = model.resolved(rows, columns.label_sep, progress, [label])
    words = {label.id, *ids_by_name([label])}
    if not (carrying := [row for row in rows if words & set(row.labels or ())]):
        others = sorted({each for row in model.respelled(rows, SILENT) for each in row.labels or ()})
        # Most likely the whole tagged sheet and a misspelt id, which would give every row the new label.
        if len(own := [each for each in others if each in model.labels.by_id]) > 1:
            raise DataError(
                f"No row of {file} has {label.id!r}, but some have the model's {list_labels(own)}. "
                f"Check the spelling, or give {label.id!r} to the rows that it fits."
            )
        if others:
            progress.warn(f"{file} has {list_labels(others)}, but every row is taken for {label.id!r}.")
        return [replace(row, labels=(label.id,)) for row in rows], []
    if len(carrying) < len(rows):
        progress.note(f"Left out {len(rows) - len(carrying):,} rows of {file} that lack {label.id!r}.")
    return carrying, from_paths
