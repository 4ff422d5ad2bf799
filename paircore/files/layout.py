"""Which of an input's columns plays which part."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from paircore.files.answer_rows import GROUP, MARK, field_columns
from paircore.files.column_choice import id_columns, spare_columns, text_columns
from paircore.files.columns import Columns, split_role
from paircore.files.corrections import Corrections, find_corrections
from paircore.files.header import Header, MissingColumnError, RivalColumnsError
from paircore.files.known_names import PLAIN_ASSIGNEES, TEXT_ROLES
from paircore.files.label_columns import LabelColumns, find_label_columns, named_label_columns

__all__ = ["Header", "LabelUse", "Layout", "MissingColumnError", "RivalColumnsError", "find_layout"]

LabelUse = Literal["required", "optional", "named", "ignore"]
"""`named` is like `optional`, but infers no labels from codes or marks."""


@dataclass(frozen=True, slots=True)
class Layout:
    fields: dict[str, list[str]]
    """The columns behind each of a record's fields."""
    id: str | None
    group: str | None
    labels: LabelColumns | None = None
    corrections: Corrections | None = None
    """A row's correction comes before its labels."""
    spares: dict[str, list[str]] = field(default_factory=dict)
    """By field, the columns that stand in for a blank cell."""
    passed_over: list[str] = field(default_factory=list)
    """The columns that could have been the id or a text."""
    dash_is_blank: bool = False


def find_layout(header: Header, columns: Columns, trained_on: Columns, labels: LabelUse) -> Layout:
    """The user's choices come first, then those made in training, then detection."""
    if MARK in header.names:
        return _suggested_layout(header, columns, trained_on, labels)
    layout = _unlabelled_layout(header, columns, trained_on)
    if labels == "ignore":
        return layout
    if not layout.group and trained_on.group and header.has(trained_on.group):
        layout = replace(layout, group=header.named(trained_on.group, "--group-col"))
    taken = [*(name for names in layout.fields.values() for name in names), layout.id, layout.group]
    corrections = find_corrections(header, columns.label_sep or trained_on.label_sep)
    only_corrections = corrections and named_label_columns(header, columns.label) == [corrections.column]
    found = None if only_corrections else find_label_columns(header, columns, trained_on, taken)
    if labels == "named" and found and found.is_inferred:
        found = None
    if corrections and not found:
        found = LabelColumns([], level=columns.label_level or trained_on.label_level)
    if labels == "required" and not found:
        raise header.missing("label column", "Name it with --label-col NAME.")
    return replace(layout, labels=found, corrections=corrections)


def _unlabelled_layout(header: Header, columns: Columns, trained_on: Columns) -> Layout:
    # A label column is never read as text, even where its labels are not wanted.
    taken = header.matching([columns.label or trained_on.label or ""])
    has_trained_text = all(header.has(split_role(choice)[1]) for choice in trained_on.text)
    choices = columns.text or (trained_on.text if has_trained_text else ())
    fields, ranked = _named_fields(header, choices, trained_on.fields), {}
    if not fields:
        language = columns.language or trained_on.language
        if trained_on.fields and "assignee" not in trained_on.fields:
            taken += set(header.known_as("assignee", ())) - set(header.matching(PLAIN_ASSIGNEES))
        ranked = {
            role: names for role in TEXT_ROLES if (names := text_columns(header, role, language, taken))
        }
        fields = {role: names[:1] for role, names in ranked.items()}
    if not fields:
        raise header.missing("text column", "Name it with --text-col NAME, or add a header if there is none.")
    row_id = columns.id or (trained_on.id if header.has(trained_on.id) else None)
    ids = [header.named(row_id, "--id-col")] if row_id else id_columns(header, taken)
    return Layout(
        fields,
        next(iter(ids), None),
        header.named(columns.group, "--group-col") if columns.group else None,
        spares={role: spare_columns(header, names) for role, names in ranked.items()},
        passed_over=[name for names in (ids, *ranked.values()) for name in names[1:]],
        dash_is_blank=header.is_export or not fields.keys().isdisjoint({"title", "assignee", "abstract"}),
    )


def _suggested_layout(header: Header, columns: Columns, trained_on: Columns, labels: LabelUse) -> Layout:
    """A file that `suggest` wrote describes itself. Options that don't fit it are meant for other files."""
    fits = columns.text and all(header.has(split_role(choice)[1]) for choice in columns.text)
    fields = _named_fields(header, columns.text, ()) if fits else field_columns(header.names)
    if not fields:
        raise header.missing("text column", "Give the columns the names that `suggest` gave them.")
    group = next(iter(header.matching([columns.group or ""]) or header.matching([GROUP])), None)
    layout = Layout(fields, next(iter(header.matching(["id"])), None), group)
    if labels == "ignore":
        return layout
    if not (names := header.matching([columns.label or ""])[:1] or header.known_as("label", ())):
        if labels == "required":
            raise header.missing("label column", "Give the name `label` to the column with the answers.")
        return layout
    answers = header.only(names, "the label", "Choose with --label-col NAME.")
    found = LabelColumns([answers], columns.label_sep, columns.label_level or trained_on.label_level)
    return replace(layout, labels=found, corrections=find_corrections(header, columns.label_sep))


def _named_fields(header: Header, choices: Sequence[str], learnt: Collection[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {role: [] for role in TEXT_ROLES}
    for role, wanted in map(split_role, dict.fromkeys(choices)):
        name = header.named(wanted, f"--text-col, as NAME or as ROLE=NAME ({', '.join(TEXT_ROLES)})")
        # A model that learnt from a column before its name was known keeps it as a field of its own.
        meaning = None if name in learnt else header.meanings.get(name)
        known_role = meaning.role if meaning and meaning.role in TEXT_ROLES else name
        fields.setdefault(role or known_role, []).append(name)
    return {field: names for field, names in fields.items() if names}
