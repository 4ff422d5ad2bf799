"""The table of labels that an expert edits: ids, names, descriptions, keywords, examples and parents."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from paircore.errors import DataError
from paircore.io.columns.header import Header
from paircore.io.labels.spelling import is_missing, usual_spellings, visible
from paircore.io.read.sources import DataFrame
from paircore.io.read.tables import read_rows
from paircore.io.rows import Row, cell_list, cell_text, clean_text, joined_text, name_key
from paircore.io.write.tables import write_csv
from paircore.labels import Label

LabelTable: TypeAlias = str | os.PathLike[str] | DataFrame | Sequence[Mapping[str, Any]]

_COLUMN_NAMES = {
    "id": ("id", "label_id", "label", "编号"),
    "name": ("name", "label_name", "名称"),
    "description": ("description", "描述", "说明"),
    "keywords": ("keywords", "keyword", "关键词", "关键字"),
    "examples": ("examples", "example", "示例"),
    "parent": ("parent", "parent_id", "上级"),
}
_LESSER_NAMES = {
    "id": ("code", "category", "class", "代码", "编码", "分类号", "类别", "分类", "标签"),
    "name": ("title", "标题"),
}
"""These serve only in a table that has none of the usual ones."""
_BETWEEN_KEYWORDS = re.compile(r"[;；,，、|｜\n]")
_BETWEEN_EXAMPLES = re.compile(r"\n")


def read_label_table(table: LabelTable, encoding: str | None = None, sheet: str | None = None) -> list[Label]:
    if isinstance(table, str | os.PathLike):
        known = [name for names in (*_COLUMN_NAMES.values(), *_LESSER_NAMES.values()) for name in names]
        source, unit = str(table), "line"
        rows = list(read_rows(Path(table), encoding=encoding, known=known, sheet=sheet))
    else:
        source, unit, rows = "The label table", "row", _rows_in_memory(table)
    columns = _find_columns(Header(source, {name: None for row in rows for name in row.cells}))
    labels = []
    line_of: dict[str, int] = {}
    for row in rows:
        try:
            label = _label({part: row.cells.get(name) for part, name in columns.items()})
            if not label.id:
                raise DataError("the id is blank. Fill it in or remove the row.")
            if label.id in line_of:
                raise DataError(
                    f"the id {label.id!r} is on {unit} {line_of[label.id]} too. "
                    "Keep one of the repeated rows."
                )
        except DataError as error:
            raise DataError(f"{source}, {unit} {row.line}: {error}") from None
        line_of[label.id] = row.line
        labels.append(label)
    return _respelled(labels)


def write_label_table(path: Path, labels: Iterable[Label]) -> None:
    rows = []
    for label in labels:
        keywords = _list_cell(label.keywords, "; ", _BETWEEN_KEYWORDS)
        examples = _list_cell(label.examples, "\n", _BETWEEN_EXAMPLES)
        cells = (label.id, label.name, label.description, keywords, examples, label.parent)
        rows.append([clean_text(cell) for cell in cells])
    write_csv(path, dict.fromkeys(_COLUMN_NAMES, str), rows)


def split_keywords(cell: Any) -> tuple[str, ...]:
    return _items(cell, _BETWEEN_KEYWORDS)


def _rows_in_memory(table: Any) -> list[Row]:
    """Less the empty ones, as in a file."""
    items = table.to_dict("records") if hasattr(table, "itertuples") else table
    if not (isinstance(items, Sequence) and items and all(isinstance(item, Mapping) for item in items)):
        raise DataError(
            f"The label table, a {type(table).__name__}, has no rows to read. Pass a path, a DataFrame, or "
            'a list of dicts such as {"id": "…", "description": "…"}.'
        )
    return [
        Row(number, {str(name): cell for name, cell in item.items()})
        for number, item in enumerate(items, 1)
        if any(isinstance(cell, Mapping) or joined_text(cell) for cell in item.values())
    ]


def _find_columns(header: Header) -> dict[str, str]:
    columns = {}
    for part, names in _COLUMN_NAMES.items():
        if found := header.matching([part]) or header.matching(names):
            columns[part] = header.only(found, f"the {part}", "Rename one.")
    for part, names in _LESSER_NAMES.items():
        if part not in columns and (found := header.matching(names)):
            columns[part] = min(found, key=lambda name: names.index(name_key(name)))
    if "id" not in columns and "name" in columns:
        columns["id"] = columns["name"]
    if "id" not in columns:
        raise header.missing("id column", "Give the name `id` to the column that holds the labels.")
    return columns


def _label(cells: dict[str, Any]) -> Label:
    return Label(
        id=visible(cell_text(cells["id"])),
        name=visible(cell_text(cells.get("name"))),
        description=cell_text(cells.get("description")),
        keywords=split_keywords(cells.get("keywords")),
        examples=_items(cells.get("examples"), _BETWEEN_EXAMPLES),
        parent=visible(cell_text(cells.get("parent"))),
    )


def _respelled(labels: Sequence[Label]) -> list[Label]:
    """pandas saves a column of numbers that has blanks as `1.0` and `NaN`. Two rows stay two labels."""
    usual = usual_spellings(label.id for label in labels)
    uses = Counter(usual.values())
    ids = {old: new if uses[new] == 1 else old for old, new in usual.items()}
    known = {*ids.values(), *(label.name for label in labels)}
    parents = usual_spellings((label.parent for label in labels), known)
    parents = {old: "" if is_missing(new) and new not in known else new for old, new in parents.items()}
    return [replace(label, id=ids[label.id], parent=parents[label.parent]) for label in labels]


def _items(cell: Any, between: re.Pattern[str]) -> tuple[str, ...]:
    if (listed := cell_list(cell)) is not None:
        return tuple(listed)
    return tuple(item.strip() for item in between.split(cell_text(cell)) if item.strip())


def _list_cell(items: Sequence[str], joiner: str, between: re.Pattern[str]) -> str:
    """Plain text, which is easier to edit, unless only JSON reads back the same."""
    cleaned = tuple(filter(None, map(clean_text, items)))
    plain = joiner.join(cleaned)
    return plain if _items(plain, between) == cleaned else json.dumps(cleaned, ensure_ascii=False)
