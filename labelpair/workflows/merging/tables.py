"""Merging a label table with a model's labels. Only what has changed since the model saw the table counts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from labelpair.workflows.taxonomy.hierarchy import with_parent_ids
from paircore.labels import Label, LabelSet
from paircore.rules.parser import edited_rule
from paircore.store.history import Successors


def merge_table(
    given: Sequence[Label], seen: Sequence[Label], own: LabelSet, retired: Successors
) -> list[Label]:
    """The given labels as the model has them now, with the user's edits, and then those added beside them."""
    before = {label.id: label for label in with_parent_ids(seen)}
    held = {each: label for each, label in own.by_id.items() if not label.is_none_fits}
    merged: dict[str, Label] = {}
    for label in with_parent_ids(given):
        old = before.get(label.id)
        if (label_id := retired.get(label.id, label.id)) is None and old == label:
            continue
        current = merged.get(label_id or "") or held.get(label_id or "")
        if current is None:
            merged[label.id] = label
        elif old is None and current.id != label.id:  # There is no telling what is new in it.
            merged[current.id] = current
        else:
            merged[current.id] = _edited(current, old or _as_far_as_given(current, label), label)
    deleted = {retired.get(each, each) for each in before.keys() - {label.id for label in given}}
    merged |= {each: label for each, label in held.items() if each not in merged and each not in deleted}
    return [_under_successor(label, merged.keys(), before, retired) for label in merged.values()]


def with_needed_labels(table: Sequence[Label], own: LabelSet, used: Iterable[str]) -> list[Label]:
    """A label that is deleted from the table stays while a row or another label needs it."""
    listed = {label.id for label in table}
    lacking = {*used, *(label.parent for label in table)} - listed
    needed = {ancestor for label in lacking for ancestor in own.path(label)} - listed
    return [*table, *(label for label in own.by_id.values() if label.id in needed and not label.is_none_fits)]


def _as_far_as_given(current: Label, given: Label) -> Label:
    """Against this, a table that the model has not seen overrides what it fills in, and erases nothing."""
    names = ("name", "description", "keywords", "examples", "parent", "rule", "codes")
    return replace(given, **{name: getattr(current, name) for name in names if getattr(given, name)})


def _edited(current: Label, old: Label, new: Label) -> Label:
    """After a merger, `current` also has the words of other labels, which stay."""

    def items(name: str) -> tuple[str, ...]:
        ours, before, now = (getattr(each, name) for each in (current, old, new))
        if before == now:
            return tuple(ours)
        return tuple(dict.fromkeys((*now, *(each for each in ours if each not in before))))

    description = current.description
    if old.description != new.description:
        others = description.replace(old.description, "", 1).strip("; ") if old.description else description
        description = "; ".join(filter(None, (new.description, others)))
    return replace(
        current,
        name=current.name if old.name == new.name else new.name,
        parent=current.parent if old.parent == new.parent else new.parent,
        description=description,
        keywords=items("keywords"),
        examples=items("examples"),
        rule=edited_rule(current.rule, old.rule, new.rule),
        codes=items("codes"),
    )


def _under_successor(
    label: Label, ids: Collection[str], seen: dict[str, Label], retired: Successors
) -> Label:
    """A new label may name a parent that has since been renamed, or removed in favour of its own parent."""
    parent = label.parent
    for _ in retired:
        if parent in ids or parent not in retired:
            break
        parent = retired[parent] or seen.get(parent, Label("")).parent
    return replace(label, parent="" if parent == label.id != label.parent else parent)
