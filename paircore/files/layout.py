"""Which of an input's columns plays which part."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from paircore.errors import DataError
from paircore.files.answer_rows import GROUP, MARK, field_columns
from paircore.files.columns import KNOWN_NAMES, TEXT_ROLES, Columns, split_role
from paircore.files.rows import name_key


class MissingColumnError(DataError):
    """Later rows of JSON may yet bring the column."""


class RivalColumnsError(DataError):
    """Two columns could play one part."""


@dataclass(frozen=True, slots=True)
class Layout:
    fields: dict[str, list[str]]
    """The columns behind each of a record's fields."""
    label: str | None
    label_sep: str | None
    id: str | None
    group: str | None


@dataclass(frozen=True, slots=True)
class Header:
    source: str
    names: Collection[str]

    def matching(self, wanted: Collection[str]) -> list[str]:
        keys = {name_key(name) for name in wanted}
        return [name for name in self.names if name_key(name) in keys]

    def has(self, name: str | None) -> bool:
        return bool(name and self.matching([name]))

    def named(self, name: str, flag: str) -> str:
        found = [name] if name in self.names else self.matching([name])
        if not found:
            raise self.missing(f"column {name!r}", f"Give one of them to {flag}.")
        return self.only(found, repr(name), f"Choose with {flag} NAME.")

    def detected(self, role: str, taken: Collection[str | None]) -> str | None:
        found = [name for name in self.matching(KNOWN_NAMES[role]) if name not in taken]
        flag = "--text-col" if role in TEXT_ROLES else f"--{role}-col"
        return self.only(found, f"the {role}", f"Choose with {flag} NAME.") if found else None

    def only(self, found: Sequence[str], what: str, fix: str) -> str:
        if len(found) > 1:
            rivals = " or ".join(map(repr, found))
            raise RivalColumnsError(f"{self.source}: {rivals} could be {what}. {self._listing()} {fix}")
        return found[0]

    def missing(self, what: str, fix: str) -> MissingColumnError:
        return MissingColumnError(f"{self.source} has no {what}. {self._listing()} {fix}")

    def _listing(self) -> str:
        shown = ", ".join(repr(name[:40]) for name in list(self.names)[:60])
        return f"Its columns are: {shown or 'none'}{', …' if len(self.names) > 60 else ''}."


def find_layout(header: Header, columns: Columns, trained_on: Columns, *, labelled: bool) -> Layout:
    """The user's choices come first, then those made in training, then detection."""
    if MARK in header.names:
        return _suggested_layout(header, columns, labelled=labelled)

    def chosen(now: str | None, in_training: str | None, flag: str) -> str | None:
        name = now or (in_training if header.has(in_training) else None)
        return header.named(name, flag) if name else None

    has_trained_text = all(header.has(split_role(choice)[1]) for choice in trained_on.text)
    fields = _named_fields(header, columns.text or (trained_on.text if has_trained_text else ()))
    label = chosen(columns.label, trained_on.label, "--label-col") if labelled else None
    row_id = chosen(columns.id, trained_on.id, "--id-col")
    group = chosen(columns.group, None, "--group-col")

    # A label column is never read as text, even where its labels are not wanted.
    label_names = header.matching([columns.label or trained_on.label or ""])
    fields = fields or {role: [name] for role in TEXT_ROLES if (name := header.detected(role, label_names))}
    if not fields:
        raise header.missing("text column", "Name it with --text-col NAME, or add a header if there is none.")
    texts = [name for names in fields.values() for name in names]
    if labelled and not (label := label or header.detected("label", [*texts, row_id, group])):
        raise header.missing("label column", "Name it with --label-col NAME.")
    row_id = row_id or header.detected("id", label_names)
    return Layout(fields, label, columns.label_sep or trained_on.label_sep, row_id, group)


def _suggested_layout(header: Header, columns: Columns, *, labelled: bool) -> Layout:
    """A file that `suggest` wrote describes itself. Options that don't fit it are meant for other files."""
    fits = columns.text and all(header.has(split_role(choice)[1]) for choice in columns.text)
    fields = _named_fields(header, columns.text) if fits else field_columns(header.names)
    if not fields:
        raise header.missing("text column", "Give the columns the names that `suggest` gave them.")
    label = None
    if labelled:
        named = header.matching([columns.label or ""])
        if not (label := named[0] if named else header.detected("label", ())):
            raise header.missing("label column", "Give the name `label` to the column with the answers.")
    group = next(iter(header.matching([columns.group or ""]) or header.matching([GROUP])), None)
    return Layout(fields, label, columns.label_sep, next(iter(header.matching(["id"])), None), group)


def _named_fields(header: Header, choices: Sequence[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {role: [] for role in TEXT_ROLES}
    for role, wanted in map(split_role, dict.fromkeys(choices)):
        name = header.named(wanted, f"--text-col, as NAME or as ROLE=NAME ({', '.join(TEXT_ROLES)})")
        known_role = next((role for role in TEXT_ROLES if name in header.matching(KNOWN_NAMES[role])), None)
        fields.setdefault(role or known_role or name, []).append(name)
    return {field: names for field, names in fields.items() if names}
