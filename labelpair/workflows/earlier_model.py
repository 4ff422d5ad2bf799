"""What a model folder hands on to the next model: its settings, labels and texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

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
        """With the choices that it made from its rows. Without any, those are made afresh."""
        return self.folder.manifest.get(GIVEN_SETTINGS) or self.folder.manifest["settings"]

    def table(self, given: Sequence[Label], records: Sequence[Record]) -> list[Label]:
        """Its own, unless another is given. That one is completed for the labels which the rows need."""
        own = list(self.labels.by_id.values())
        if not given:
            return own
        used = {label for record in records for label in record.labels or ()} - {each.id for each in given}
        needed = {ancestor for label in used for ancestor in self.labels.path(label)}
        return [*given, *(label for label in own if label.id in needed - {each.id for each in given})]

    def updated(
        self, records: Sequence[Record], given: Sequence[Label], multi_label: bool, progress: Progress
    ) -> list[Record]:
        """The rows of a sheet that is older than a change of labels, as that change would have left them."""
        met = {label for record in records for label in record.labels or ()} - {each.id for each in given}
        successors = {label: self.retired[label] for label in sorted(met & self.retired.keys())}
        for label, successor in successors.items():
            if successor:
                progress.note(f"{label!r} is read as {successor!r}, which it has become.")
        if removed := [label for label, successor in successors.items() if successor is None]:
            progress.warn(
                f"Left out {list_labels(removed)}, which the model no longer has. "
                "To bring a label back, use `labelpair labels add` or list it in --labels."
            )
        return relabelled(records, successors, multi_label)

    def with_own_rows(self, records: Sequence[Record], progress: Progress) -> list[Record]:
        """Its rows and then the new ones, which replace any with the same text."""
        texts = {text_key(record.text) for record in records}
        kept = [row for row in self.rows if self.keep_rows and text_key(row.text) not in texts]
        if kept and records:
            progress.note(
                f"Kept {len(kept):,} rows of {self.folder.path} that the files lack. "
                "To leave them out, add --replace-rows."
            )
        return [*kept, *records]


def relabelled(
    records: Sequence[Record], successors: dict[str, str | None], multi_label: bool
) -> list[Record]:
    """A row whose one label is removed goes too, unless a text may have no label."""

    def own(record: Record) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(filter(None, (successors.get(each, each) for each in record.labels or ())))
        )

    rows = [(record, own(record)) for record in records]
    return [replace(row, labels=labels) for row, labels in rows if labels or multi_label or not row.labels]
