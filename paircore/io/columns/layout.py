"""Which of an input's columns has which role."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from paircore.io.annotation.answers import GROUP, MARK, field_columns
from paircore.io.annotation.corrections import Corrections, find_corrections
from paircore.io.annotation.facets import choose_facet, goes_with_tags, prefixes
from paircore.io.columns.choice import (
    code_columns,
    fallback_columns,
    family_column,
    id_columns,
    prose_columns,
    text_columns,
    text_fields,
    unique_columns,
    unnamed_abstract,
    unnamed_title,
)
from paircore.io.columns.header import UNNAMED, AmbiguousColumnsError, Header, MissingColumnError
from paircore.io.columns.known_names import DATABASE_TEXTS, FAMILY_MEMBERS, PLAIN_ASSIGNEES, TEXT_ROLES
from paircore.io.columns.options import Columns, split_role
from paircore.io.labels.columns import LabelColumns, find_label_columns, named_label_columns

LabelUse = Literal["required", "optional", "named", "ignore"]
"""`named` is like `optional`, but infers no labels from codes or marks."""


@dataclass(frozen=True, slots=True)
class FamilyColumn:
    """How to read an export's family column."""

    lists_members: bool
    own_number: str | None
    """The column with the row's own publication number, which a list of members may lack."""


@dataclass(frozen=True, slots=True)
class Layout:
    """The columns that a table's records are read from."""

    fields: dict[str, list[str]]
    """The columns behind each of a record's fields."""
    id: str | None
    group: str | None
    labels: LabelColumns | None = None
    corrections: Corrections | None = None
    """A row's correction comes before its labels."""
    fallbacks: dict[str, list[str]] = field(default_factory=dict)
    """By field, the columns that stand in for a blank cell."""
    passed_over: list[str] = field(default_factory=list)
    """The columns that could have been the id or a text."""
    dash_is_blank: bool = False
    by_content: list[str] = field(default_factory=list)
    """Those of the id and text columns that were chosen by what they hold."""
    choices: Columns | None = None
    """The options that would name these columns in another file, where the labels are wanted."""
    codes: list[str] = field(default_factory=list)
    family: FamilyColumn | None = None
    """Set where `group` is an export's family column, and not one that the user named."""


def find_layout(header: Header, columns: Columns, trained_on: Columns, labels: LabelUse) -> Layout:
    """The user's choices come first, then those made in training, then detection."""
    if MARK in header.names:
        return _suggested_layout(header, columns, trained_on, labels)
    columns = _with_names(header, columns)
    if columns.may_lack_text and _has_no_text(header, columns):
        # The options name the columns of the export, from which such rows take their texts and groups.
        row_id, group = (name if header.has(name) else None for name in (columns.id, columns.group))
        columns = replace(columns, text=(), id=row_id, group=group)
    layout = _unlabelled_layout(header, columns, trained_on)
    if labels != "ignore" and not layout.group and trained_on.group and header.has(trained_on.group):
        layout = replace(layout, group=header.named(trained_on.group, "--group-col"))
    layout = _with_patent_columns(header, layout)
    if labels == "ignore":
        return layout
    taken = [*(name for names in layout.fields.values() for name in names), layout.id, layout.group]
    corrections = _corrections(header, columns, trained_on)
    is_facet_chosen = bool(columns.prefix or trained_on.label_ids)
    columns = replace(columns, prefix=corrections.columns.prefix) if corrections else columns
    found = None
    if not (corrections and named_label_columns(header, columns.label) == [corrections.column]):
        # Where a model is given rows that need no labels, a column that merely repeats is seldom labels.
        by_content = labels == "required" or (labels == "optional" and not trained_on.fields)
        found = find_label_columns(header, columns, trained_on, taken, by_content=by_content)
    if labels == "named" and found and found.is_inferred:
        found = None
    is_detected = found and not (columns.label or found.level)
    if corrections and found and is_detected and not goes_with_tags(header, corrections.columns, found.names):
        if not is_facet_chosen:
            raise AmbiguousColumnsError(
                f"{header.source}: the column {found.names[0]!r} has other labels than the results under "
                f"{columns.prefix!r}. Choose with --label-col NAME or with --prefix NAME."
            )
        found = None
    if corrections and not found:
        found = LabelColumns([], level=columns.label_level or trained_on.label_level)
    if labels == "required" and not found:
        others = f", or take the corrections under {prefixes(header.facets)} with --prefix NAME"
        raise header.missing("label column", f"Name it with --label-col NAME{others * bool(header.facets)}.")
    if layout.id in layout.by_content:
        columns = replace(columns, id=layout.id)
    if found and found.is_own:
        columns = replace(columns, label=",".join(found.names))
    return replace(layout, labels=found, corrections=corrections, choices=columns)


def _has_no_text(header: Header, columns: Columns) -> bool:
    if not (columns.text or columns.id or columns.group):
        return False
    if any(header.has(split_role(choice)[1]) for choice in columns.text):
        return False
    with suppress(MissingColumnError):
        plain = Columns(label=columns.label, id=columns.id if header.has(columns.id) else None)
        return not _unlabelled_layout(header, replace(plain, may_lack_text=True), Columns()).fields
    return False


def _corrections(header: Header, columns: Columns, trained_on: Columns) -> Corrections | None:
    if not (header.facets or columns.prefix):
        return None
    tags = [] if columns.label_level else named_label_columns(header, columns.label)
    facet = choose_facet(header, columns.prefix, trained_on.prefix, trained_on.label_ids, tags)
    return find_corrections(header, columns.label_sep or trained_on.label_sep, facet)


def _with_patent_columns(header: Header, layout: Layout) -> Layout:
    layout = replace(layout, codes=code_columns(header))
    name = None if layout.group else family_column(header)
    if name is None or any(name in names for names in layout.fields.values()):
        return layout
    own_number = next(iter(header.known_as("publication", ())), None)
    return replace(
        layout, group=name, family=FamilyColumn(name in header.matching(FAMILY_MEMBERS), own_number)
    )


def _with_names(header: Header, columns: Columns) -> Columns:
    """The same choices, with names in place of the columns' numbers."""
    named = (columns.label, columns.id, columns.group, *columns.text)
    if not any(character.isdecimal() for choice in named for character in choice or ""):
        return columns
    text = [
        f"{role}={header.by_number(name)}" if role else header.by_number(name)
        for role, name in map(split_role, columns.text)
    ]
    label = columns.label
    names = named_label_columns(header, label, by_number=True)
    # Names that have commas can't be listed.
    if names != named_label_columns(header, label) and names == named_label_columns(header, ",".join(names)):
        label = ",".join(names)
    row_id, group = (choice and header.by_number(choice) for choice in (columns.id, columns.group))
    return replace(columns, text=tuple(text), label=label, id=row_id, group=group)


def _unlabelled_layout(header: Header, columns: Columns, trained_on: Columns) -> Layout:
    # Where there is no header, the same place may hold something else in the next file.
    if UNNAMED.fullmatch(trained_on.label or ""):
        trained_on = replace(trained_on, label=None)
    # A label column is never read as text, even where its labels are not wanted.
    taken = header.matching([columns.label or trained_on.label or ""])
    taken += named_label_columns(header, columns.label)
    has_trained_text = all(_has_text(header, split_role(choice)[1]) for choice in trained_on.text)
    choices = columns.text or (trained_on.text if has_trained_text else ())
    fields, ranked = _named_fields(header, choices, trained_on.fields), {}
    by_content: list[str] = []
    if not fields:
        ranked = _known_texts(header, columns.language or trained_on.language, trained_on.fields, taken)
        fields = {role: names[:1] for role, names in ranked.items()}
        named = [*taken, *header.matching([columns.id or "", columns.group or ""])]
        fields, by_content = _with_unknown_texts(header, fields, trained_on.fields, named)
    if not (fields or (columns.may_lack_text and (header.has(columns.id) or id_columns(header, taken)))):
        raise header.missing("text column", "Name it with --text-col NAME, or add a header if there is none.")
    texts = [name for names in fields.values() for name in names]
    has_trained_id = header.has(trained_on.id) and trained_on.id not in texts
    row_id = columns.id or (trained_on.id if has_trained_id else None)
    ids = [header.named(row_id, "--id-col")] if row_id else id_columns(header, taken)
    if not ids:
        # A model that numbered its rows goes on doing so, unless they are plainly patents.
        only_patents = bool(trained_on.fields) and header.meanings.keys() >= set(texts)
        others = [*taken, *texts, *header.matching([columns.group or trained_on.group or ""])]
        ids = unique_columns(header, others, only_patents=only_patents)
        by_content += ids[:1]
    return Layout(
        fields,
        next(iter(ids), None),
        header.named(columns.group, "--group-col") if columns.group else None,
        fallbacks={role: fallback_columns(header, names) for role, names in ranked.items()},
        passed_over=[name for names in (ids, *ranked.values()) for name in names[1:]],
        dash_is_blank=header.is_export or not fields.keys().isdisjoint({"title", "assignee", "abstract"}),
        by_content=by_content,
    )


def _has_text(header: Header, name: str) -> bool:
    """A column that has only its number for a name must also hold text."""
    if header.is_table and UNNAMED.fullmatch(name) and (prose := prose_columns(header, ())):
        return name in prose
    return header.has(name)


def _known_texts(
    header: Header, language: str | None, learnt: Collection[str], taken: Collection[str]
) -> dict[str, list[str]]:
    unread = {*taken}
    if learnt and "assignee" not in learnt:
        unread |= set(header.known_as("assignee", ())) - set(header.matching(PLAIN_ASSIGNEES))
    if any(header.known_as(role, ()) for role in learnt):
        for role in DATABASE_TEXTS.keys() - set(learnt):
            unread.update(header.matching(DATABASE_TEXTS[role]))
    return {role: names for role in TEXT_ROLES if (names := text_columns(header, role, language, unread))}


def _with_unknown_texts(
    header: Header, known: dict[str, list[str]], learnt: Collection[str], taken: Collection[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The fields, and the columns among them that were chosen by content."""
    used = {*taken, *(name for names in known.values() for name in names)}
    own = {
        field: names[:1]
        for field in learnt
        if field not in TEXT_ROLES and (names := [n for n in header.matching([field]) if n not in used])
    }
    if own or (learnt and known.keys() & {*learnt, "title", "abstract", "text"}):
        return known | own, []
    if "text" in known or known.keys() >= {"title", "abstract"}:
        found = []
    elif "title" in known:
        found = unnamed_abstract(header, known["title"][0], taken)
    elif "abstract" in known:
        found = unnamed_title(header, known["abstract"][0], taken)
    else:
        found = prose_columns(header, taken)
    fields = known | text_fields(found, learnt)
    return {role: fields[role] for role in TEXT_ROLES if role in fields} | fields, found


def _suggested_layout(header: Header, columns: Columns, trained_on: Columns, labels: LabelUse) -> Layout:
    """A file that `suggest` wrote describes itself. Options that don't fit it are meant for other files."""
    fits = columns.text and all(header.has(split_role(choice)[1]) for choice in columns.text)
    fields = _named_fields(header, columns.text, ()) if fits else field_columns(header.names)
    if not fields:
        raise header.missing("text column", "Give the columns the names that `suggest` gave them.")
    group = next(iter(header.matching([columns.group or ""]) or header.matching([GROUP])), None)
    layout = Layout(fields, next(iter(header.matching(["id"])), None), group, codes=code_columns(header))
    if labels == "ignore":
        return layout
    if not (names := header.matching([columns.label or ""])[:1] or header.known_as("label", ())):
        if labels == "required":
            raise header.missing("label column", "Give the name `label` to the column with the answers.")
        return layout
    answers = header.only(names, "the label", "Choose with --label-col NAME.")
    found = LabelColumns([answers], columns.label_sep, columns.label_level or trained_on.label_level)
    return replace(layout, labels=found, corrections=_corrections(header, columns, trained_on))


def _named_fields(header: Header, choices: Sequence[str], learnt: Collection[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {role: [] for role in TEXT_ROLES}
    for role, wanted in map(split_role, dict.fromkeys(choices)):
        name = header.named(wanted, f"--text-col, as NAME or as ROLE=NAME ({', '.join(TEXT_ROLES)})")
        # A model that learnt from a column before its name was known keeps it as a field of its own.
        meaning = None if name in learnt else header.meanings.get(name)
        known_role = meaning.role if meaning and meaning.role in TEXT_ROLES else name
        if UNNAMED.fullmatch(name) and name not in learnt:
            known_role = "text"
        fields.setdefault(role or known_role, []).append(name)
    return {field: names for field, names in fields.items() if names}
