"""What a user says about the columns of an input."""

from dataclasses import dataclass, replace
from typing import Literal

from paircore.io.columns.known_names import MEANINGS, TEXT_ROLES
from paircore.io.columns.results import check_prefix

LabelLevel = Literal["section", "class", "subclass"]


@dataclass(frozen=True, slots=True)
class Columns:
    """What the user said about an input. Whatever is unset is detected."""

    text: tuple[str, ...] = ()
    """Each is a column's name or its number from 1, or `role=` and either."""
    label: str | None = None
    """A column's name, or several as `A,B,C` or `FIRST..LAST`."""
    label_sep: str | None = None
    id: str | None = None
    group: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label_level: LabelLevel | None = None
    prefix: str | None = None
    """Of the model's columns in a tagged sheet."""
    language: str | None = None
    """The model's, which chooses among translations."""
    fields: tuple[str, ...] = ()
    """Those that the model learnt from."""
    own_labels: bool = False
    """The model's labels are not IPC or CPC codes, so a database's codes say nothing about them."""
    label_ids: tuple[str, ...] = ()
    """The model's, present and former, which show whether a sheet's results are its own."""

    may_lack_text: bool = False
    """Ids will do, since another input may have their texts."""

    def __post_init__(self) -> None:
        # Python's callers give a column's number as an int.
        object.__setattr__(self, "text", tuple(map(str, self.text)))
        for part in ("label", "id", "group"):
            if (choice := getattr(self, part)) is not None:
                object.__setattr__(self, part, str(choice))
        if self.prefix is not None:
            check_prefix(self.prefix)


DETECT = Columns()
"""Nothing is said, so everything is detected."""


def remembered(columns: Columns, trained_on: Columns) -> Columns:
    """What a model should remember if it follows one that was trained on those columns."""
    return replace(
        columns,
        text=columns.text or trained_on.text,
        label=columns.label or trained_on.label,
        label_sep=columns.label_sep or trained_on.label_sep,
        id=columns.id or trained_on.id,
        group=columns.group or trained_on.group,
        label_level=columns.label_level or trained_on.label_level,
        prefix=columns.prefix or trained_on.prefix,
    )


def split_role(choice: str) -> tuple[str | None, str]:
    """`title=名称` as its role and its column. Without a role before it, `=` is part of the name."""
    role, equals, name = choice.partition("=")
    role = role.strip().lower()
    return (role, name) if equals and role in TEXT_ROLES else (None, choice)


def expected_names(*choices: Columns) -> list[str]:
    """Every name that marks a line as the header."""
    names = list(MEANINGS)
    for columns in choices:
        names += [split_role(choice)[1] for choice in columns.text]
        names += filter(None, (columns.label, columns.id, columns.group))
        names += columns.fields
    # A number is as likely to be in a row of data.
    return [name for name in names if not name.strip().isdecimal()]
