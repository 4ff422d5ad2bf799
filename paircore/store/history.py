"""The annotations and label table that a model has been given, which tell stale input from changed input."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from paircore.labels import Label
from paircore.records import Record
from paircore.store.model_folder import ModelFolder, with_tuples

HISTORY = "history.json"

AnnotationKind = Literal["tag", "correction", "example"]
Successors = Mapping[str, str | None]
"""For each label that is gone, the one that took its place, if any did."""


@dataclass(frozen=True, slots=True)
class Annotation:
    """The labels that one cell of one file gave to a row."""

    kind: AnnotationKind
    source: str
    """A digest of the file's name."""
    written: tuple[str, ...]
    labels: tuple[str, ...]
    """What `written` means among the model's present labels."""
    beside: str = ""
    """For a correction: a digest of the model's results in that row, which tells the sheets apart."""
    applied: bool = True
    """If not, it was stale when it came."""

    def following(self, successors: Successors) -> "Annotation":
        labels = successors_of(self.labels, successors)
        # If a removed label is brought back, this annotation is new again.
        is_whole = all(successors.get(each, each) for each in self.labels)
        return replace(self, labels=labels, written=self.written if is_whole else labels)

    def repeats(self, other: "Annotation") -> bool:
        return set(self.written) == set(other.written) or set(self.labels) == set(other.labels)


@dataclass(frozen=True, slots=True)
class RowHistory:
    """Whether a training row has an id, or only its number, and its annotations, oldest first."""

    has_id: bool
    annotations: tuple[Annotation, ...]


@dataclass(frozen=True)
class History:
    """One entry for each training row, and the label table as it was last given."""

    rows: Sequence[RowHistory] = ()
    table: Sequence[Label] = ()

    @classmethod
    def read(cls, folder: ModelFolder, records: Sequence[Record]) -> "History":
        """In a folder without one, each of its `records` has had one tag."""
        if HISTORY not in folder.names:
            tags = (Annotation("tag", "", each.labels or (), each.labels or ()) for each in records)
            return cls([RowHistory(True, (tag,)) for tag in tags])
        stored = folder.json(HISTORY)
        rows = [
            RowHistory(row["has_id"], tuple(Annotation(**with_tuples(each)) for each in row["annotations"]))
            for row in stored["rows"]
        ]
        return cls(rows, [Label(**with_tuples(each)) for each in stored["table"]])

    def write(self, folder: Path) -> None:
        (folder / HISTORY).write_bytes(json.dumps(self, ensure_ascii=False, default=_own_fields).encode())


def _own_fields(value: Any) -> dict[str, Any]:
    """`asdict` would copy every value first, which takes several times as long."""
    return {each.name: getattr(value, each.name) for each in fields(value)}


def successors_of(labels: Sequence[str], successors: Successors) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (successors.get(each, each) for each in labels))))
