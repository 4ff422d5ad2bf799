"""The record: one text with its id, labels and group."""

from dataclasses import dataclass, field
from typing import Literal

Sampling = Literal["random", "picked"]


@dataclass(frozen=True, slots=True)
class Record:
    """One row of an input: its texts by field and, if it is labelled, its labels."""

    id: str
    fields: dict[str, str]
    """Texts by role, in reading order: title, assignee, abstract, text, then any other columns."""
    labels: tuple[str, ...] | None = None
    """`None` is unlabelled; `()` is "none fits"."""
    group: str | None = None
    """Records with the same group never fall on two sides of a split."""
    codes: tuple[str, ...] = ()
    """A patent's own IPC and CPC codes, the main one first, each written as `B64D27/24`."""
    sampling: Sampling | None = field(default=None, compare=False)
    """How `suggest` chose the row, if it did. Only random rows are a fair sample of their export."""

    @property
    def text(self) -> str:
        """All fields as one string, which is empty if they all are."""
        return " ".join(value for value in self.fields.values() if value)

    @property
    def title(self) -> str:
        """The title, or the whole text where there is none."""
        return self.fields.get("title") or self.text
