"""Merging labelled rows, file by file. The newest annotation wins, unless it is stale."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from labelpair.workflows.merging.identity import RowKey, match_rows, merged_fields
from paircore.progress import Progress, first_few
from paircore.records import Record
from paircore.store.history import Annotation, RowHistory, Successors, successors_of

_IDS_LISTED = 20


@dataclass(frozen=True, slots=True)
class TrackedRow:
    """A labelled row with its history."""

    record: Record
    history: RowHistory
    copied: tuple[str, ...] = ()
    """For a row of a file: the kinds of annotation that labelpair copied into it from another file."""

    @property
    def key(self) -> RowKey:
        return RowKey.of(self.record, self.history.has_id)


def merge_rows(
    stored: Sequence[TrackedRow],
    files: Sequence[Sequence[TrackedRow]],
    progress: Progress,
    *,
    gaining: bool = False,
    forced: bool = False,
) -> list[TrackedRow]:
    """The stored rows that no file has, and then the files'.

    With `gaining`, a file's labels join a row's own. With `forced`, none of them counts as stale.
    """
    rows, report = list(stored), _MergeReport()
    for file in files:
        matches = match_rows([row.key for row in rows], [row.key for row in file]) if rows else []
        taken, ids = {place for own in matches for place in own}, {row.key.id for row in rows}
        merged = [row for place, row in enumerate(rows) if place not in taken]
        for number, new in enumerate(file):
            olds = [rows[place] for place in matches[number]] if rows else []
            if not olds:
                merged.append(new)
                report.reused_ids += [new.record.id] * bool(rows and new.key.id and new.key.id in ids)
            for copy, old in enumerate(olds):
                row = old if copy else _with_text(old, new, report)
                merged.append(_annotated(row, new, gaining, forced, report))
        rows = merged
    report.show(progress)
    return rows


def report_changes(stored: Sequence[TrackedRow], rows: Sequence[TrackedRow], progress: Progress) -> None:
    """For `rows` that take the place of the `stored` ones."""
    report = _MergeReport()
    for row, places in zip(
        rows, match_rows(*([each.key for each in own] for own in (stored, rows))), strict=True
    ):
        for place in places:
            report.count_change(stored[place].record, row.record.labels or ())
    report.show(progress)


def following(rows: Sequence[TrackedRow], successors: Successors, multi_label: bool) -> list[TrackedRow]:
    """After a change of labels. A row whose one label is removed goes too, unless a text may have none."""
    kept = []
    for row in rows:
        labels, annotations = row.record.labels or (), row.history.annotations
        if successors.keys().isdisjoint(chain(labels, *(each.labels for each in annotations))):
            kept.append(row)
        elif (now := successors_of(labels, successors)) or multi_label or not labels:
            moved = ((each, each.following(successors)) for each in annotations)
            left = tuple(new for old, new in moved if new.labels or multi_label or not old.labels)
            history = replace(row.history, annotations=left)
            kept.append(TrackedRow(replace(row.record, labels=now), history, row.copied))
    return kept


def is_stale(new: Annotation, seen: Sequence[Annotation], is_copy: bool) -> bool:
    """Whether it says again what a row's annotations have said, and is thus no news."""
    if new.kind == "correction":
        seen = [each for each in seen if each.kind == "correction"]
        if own := _from_same_cell(new, seen):
            return new.repeats(own)
        # Typed anew beside a later model's results, the same correction is news again.
        return any(new.repeats(each) for each in seen if is_copy or each.beside == new.beside)
    overruled = any(each.kind != "tag" for each in [each for each in seen if each.applied][-1:])
    seen = [each for each in seen if each.kind != "correction"]
    if any(map(new.repeats, [each for each in seen if each.applied][-1:])):
        return True
    if own := _from_same_cell(new, seen):
        return new.repeats(own)
    # Between tags alone, an older one in a new file has been changed back.
    return (is_copy or overruled) and any(map(new.repeats, seen))


def _from_same_cell(new: Annotation, seen: Sequence[Annotation]) -> Annotation | None:
    return next((each for each in seen[::-1] if (each.source, each.beside) == (new.source, new.beside)), None)


def _with_text(old: TrackedRow, new: TrackedRow, report: "_MergeReport") -> TrackedRow:
    record = replace(merged_fields(old.record, new.record), labels=old.record.labels)
    # A correction picks a row only if the row had no label before.
    if record.sampling == "picked" and all(each.kind == "correction" for each in new.history.annotations):
        record = replace(record, sampling=old.record.sampling)
    record = record if new.history.has_id or not old.history.has_id else replace(record, id=old.record.id)
    row = TrackedRow(record, replace(old.history, has_id=old.history.has_id or new.history.has_id))
    report.matched += 1
    report.edited += [record.id] * (row.key.text != old.key.text)
    return row


def _annotated(
    row: TrackedRow, new: TrackedRow, gaining: bool, forced: bool, report: "_MergeReport"
) -> TrackedRow:
    labels, seen = row.record.labels or (), row.history.annotations
    for annotation in new.history.annotations:
        if annotation.applied and (forced or not is_stale(annotation, seen, annotation.kind in new.copied)):
            kept = labels if gaining else ()
            labels, seen = tuple(dict.fromkeys((*kept, *annotation.labels))), (*seen, annotation)
        elif not ((own := _from_same_cell(annotation, seen)) and annotation.repeats(own)):
            seen = (*seen, replace(annotation, applied=False))
    given = set(new.record.labels or ())
    if not report.count_change(row.record, labels) and not (
        given <= set(labels) if gaining else given == set(labels)
    ):
        report.stale[new.history.annotations[-1].kind == "correction"].append(row.record.id)
    return TrackedRow(replace(row.record, labels=labels), replace(row.history, annotations=seen))


@dataclass
class _MergeReport:
    matched: int = 0
    edited: list[str] = field(default_factory=list)
    reused_ids: list[str] = field(default_factory=list)
    changes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    stale: dict[bool, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By whether it is a correction."""

    def count_change(self, old: Record, labels: Sequence[str]) -> bool:
        if changed := set(old.labels or ()) != set(labels):
            self.changes[f"from {_spelled(old.labels or ())} to {_spelled(labels)}"].append(old.id)
        return changed

    def show(self, progress: Progress) -> None:
        if self.matched:
            progress.note(f"{self.matched:,} of the rows were given before, and count once.")
        for change, ids in self.changes.items():
            progress.warn(f"A later file changes the labels of {_listed(ids, _IDS_LISTED)} {change}.")
        for is_correction, ids in self.stale.items():
            what = "correction" if is_correction else "tag"
            how = "a newly labelled sheet" if is_correction else "a tagged sheet's correction column"
            progress.note(
                f"Kept the labels of {_listed(ids, _IDS_LISTED)}: the file has an older {what}, which was "
                f"changed since. To go back to it, type it in {how}."
            )
        if self.edited:
            progress.warn(f"A later file changes the text of {_listed(self.edited)}. The later text is used.")
        if self.reused_ids:
            progress.warn(
                f"Files have different texts under {_listed(self.reused_ids)}. Both are kept, as two rows."
            )


def _spelled(labels: Sequence[str]) -> str:
    return " and ".join(map(repr, labels)) or "none"


def _listed(ids: Sequence[str], most: int = 1) -> str:
    return f"the id{'s' * (min(len(ids), most) > 1)} {first_few(list(map(repr, ids)), most)}"
