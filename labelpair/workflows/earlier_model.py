"""What a model folder hands on to the next model: its settings, labels and texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from labelpair.workflows.hierarchy import ids_by_name
from labelpair.workflows.label_resolution import resolve_labels
from labelpair.workflows.taxonomy import list_labels
from paircore.labels import Label, LabelSet
from paircore.model_folder import ModelFolder
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import text_key
from rerank.storage import read_labels, read_training_rows

RETIRED = "retired_labels"
"""The manifest's key for the ids that were renamed, merged or removed, each with its successor or `None`."""
GIVEN_SETTINGS = "given_settings"
CLASSIFIERS_GIVEN = "classifiers_given"
"""Whether the user chose them, even none. Where a manifest does not say, any that there are were given."""


@dataclass(frozen=True)
class EarlierModel:
    folder: ModelFolder
    keep_rows: bool = True

    @classmethod
    def open(cls, path: Path, *, keep_rows: bool = True) -> "EarlierModel":
        return cls(ModelFolder(path), keep_rows)

    @cached_property
    def labels(self) -> LabelSet:
        return read_labels(self.folder)

    @cached_property
    def rows(self) -> list[Record]:
        return read_training_rows(self.folder)

    @property
    def retired(self) -> dict[str, str | None]:
        return self.folder.manifest.get(RETIRED, {})

    @property
    def settings(self) -> dict[str, Any]:
        """With the choices that it made from its rows, if it has any. Classifiers are chosen afresh."""
        manifest = self.folder.manifest
        values = dict(manifest.get(GIVEN_SETTINGS) or manifest["settings"])
        if not manifest.get(CLASSIFIERS_GIVEN, values.get("classifiers")):
            values.pop("classifiers", None)
        return values

    def table(self, given: Sequence[Label], records: Sequence[Record]) -> list[Label]:
        """Its own, unless another is given. That one is completed for the labels which the rows need."""
        own = list(self.labels.by_id.values())
        if not given:
            return own
        used = {label for record in records for label in record.labels or ()} - {each.id for each in given}
        needed = {ancestor for label in used for ancestor in self.labels.path(label)}
        return [*given, *(label for label in own if label.id in needed - {each.id for each in given})]

    def resolved(
        self,
        records: Sequence[Record],
        label_sep: str | None,
        progress: Progress,
        table: Sequence[Label] = (),
    ) -> tuple[list[Record], list[Label]]:
        """As `resolve_labels` reads them, given this model's labels."""
        own = list(self.labels.by_id.values())
        return resolve_labels(records, own, label_sep, progress, table=table, retired=self.retired)

    def respelled(
        self, records: Sequence[Record], progress: Progress, given: Sequence[Label] = ()
    ) -> list[Record]:
        """With the model's id for a label's name, its former id or name, or its number without the zeros."""
        own = list(self.labels.by_id.values())
        met = _labels_of(records) - {each.id for each in (*own, *given)} - ids_by_name(given).keys()
        former = ids_by_name([replace(label, name=name) for label in own for name in label.aliases])
        former |= {old: new for old, new in self.retired.items() if new}
        # A spreadsheet program drops the zeros when it saves a CSV file.
        padded = ids_by_name(
            [Label(each.id, each.id.lstrip("0") or "0") for each in own if each.id.isdigit()]
        )
        names, ids = ids_by_name(own), {}
        for label in sorted(met):
            if label in names:
                ids[label] = names[label]
            elif label in former:
                ids[label] = former[label]
                progress.note(f"{label!r} is read as {ids[label]!r}, which it has become.")
            elif label in padded and label not in self.retired:
                ids[label] = padded[label]
                progress.note(f"{label!r} is read as {ids[label]!r}, whose zeros it has lost.")
        return relabelled(records, ids, multi_label=True)

    def updated(
        self, records: Sequence[Record], given: Sequence[Label], multi_label: bool, progress: Progress
    ) -> list[Record]:
        """The rows of a sheet that is older than a change of labels, as that change would have left them."""
        records = self.respelled(records, progress, given)
        met = _labels_of(records) - {each.id for each in given}
        if removed := sorted(label for label in met if self.retired.get(label, label) is None):
            progress.warn(
                f"Left out {list_labels(removed)}, which the model no longer has. "
                "To bring a label back, use `labelpair labels add` or list it in --labels."
            )
        return relabelled(records, dict.fromkeys(removed), multi_label)

    def warn_of_headings(self, records: Sequence[Record], progress: Progress) -> None:
        """Accepting an answer that stops at a parent is enough to do this."""
        if used := sorted(_labels_of(records) & {each.id for each in self.labels.headings}):
            progress.warn(
                f"Rows now carry the {list_labels(used)}, so far only a heading, which will compete with the "
                "labels below it. To keep it a heading, give those rows one of these."
            )

    def with_own_rows(self, records: Sequence[Record], progress: Progress) -> list[Record]:
        """Its rows and then the new ones, which replace any with the same text, or the same id and title."""
        texts = {text_key(record.text) for record in records}
        titles = {(record.id, text_key(record.title)) for record in records}
        kept = [
            row
            for row in (self.rows if self.keep_rows else ())
            if text_key(row.text) not in texts and (row.id, text_key(row.title)) not in titles
        ]
        if kept and records:
            progress.note(
                f"Kept {len(kept):,} rows of {self.folder.path} that the files lack. "
                "To leave them out, add --replace-rows."
            )
        return [*kept, *records]


def relabelled(
    records: Sequence[Record], successors: Mapping[str, str | None], multi_label: bool
) -> list[Record]:
    """A row whose one label is removed goes too, unless a text may have no label."""

    def own(record: Record) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(filter(None, (successors.get(each, each) for each in record.labels or ())))
        )

    rows = [(record, own(record)) for record in records]
    return [replace(row, labels=labels) for row, labels in rows if labels or multi_label or not row.labels]


def _labels_of(records: Sequence[Record]) -> set[str]:
    return {label for record in records for label in record.labels or ()}
