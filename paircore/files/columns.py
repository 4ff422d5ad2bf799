"""The columns that a user names, and those that are known by name."""

from dataclasses import dataclass
from typing import Literal

LabelLevel = Literal["section", "class", "subclass"]

TEXT_ROLES = ("title", "assignee", "abstract", "text")

KNOWN_NAMES: dict[str, tuple[str, ...]] = {
    "id": ("id", "编号", "申请号", "application number"),
    "label": ("label", "labels", "label_id", "label_ids", "category", "class", "分类", "类别", "标签"),
    "title": ("title", "标题", "名称", "发明名称", "专利名称"),
    "assignee": ("assignee", "assignees", "applicant", "applicants", "申请人", "专利权人"),
    "abstract": ("abstract", "摘要"),
    "text": ("text", "content", "sentence", "文本", "内容", "正文", "句子"),
}
"""By role. Names match regardless of case, spacing and full-width forms."""


@dataclass(frozen=True, slots=True)
class Columns:
    """What the user said about an input. Whatever is unset is detected."""

    text: tuple[str, ...] = ()
    """Each is a column's name, or `role=name`."""
    label: str | None = None
    label_sep: str | None = None
    id: str | None = None
    group: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    label_level: LabelLevel | None = None


def split_role(choice: str) -> tuple[str | None, str]:
    """`title=名称` as its role and its column. Without a role before it, `=` is part of the name."""
    role, equals, name = choice.partition("=")
    role = role.strip().lower()
    return (role, name) if equals and role in TEXT_ROLES else (None, choice)


def expected_names(*choices: Columns) -> list[str]:
    """Every name that marks a line as the header."""
    names = [name for names in KNOWN_NAMES.values() for name in names]
    for columns in choices:
        names += [split_role(choice)[1] for choice in columns.text]
        names += filter(None, (columns.label, columns.id, columns.group))
    return names
