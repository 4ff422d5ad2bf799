"""The table of labels that an expert edits, with a row for each label or a column for each level."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from paircore.errors import DataError, located
from paircore.io.columns.header import Header
from paircore.io.labels.levels import says_only_level
from paircore.io.labels.spelling import is_missing, usual_spellings
from paircore.io.read.header import under_whole_header
from paircore.io.read.sources import DataFrame
from paircore.io.read.tables import read_rows
from paircore.io.read.taxonomy.cells import BETWEEN_EXAMPLES, BETWEEN_KEYWORDS, TableRow, list_cell
from paircore.io.read.taxonomy.columns import KNOWN_NAMES, USUAL_NAMES, Parts, find_columns
from paircore.io.read.taxonomy.levels import labels_by_level
from paircore.io.rows import Row, any_text, clean_text, joined_text, name_key
from paircore.io.write.tables import write_csv
from paircore.labels import Label
from paircore.rules.parser import positive_terms

LabelTable: TypeAlias = str | os.PathLike[str] | DataFrame | Sequence[Mapping[str, Any]]


def read_label_table(table: LabelTable, encoding: str | None = None, sheet: str | None = None) -> list[Label]:
    if isinstance(table, str | os.PathLike):
        source, unit = str(table), "line"
        rows = list(read_rows(Path(table), encoding=encoding, known=KNOWN_NAMES, sheet=sheet))
    else:
        source, unit, rows = "The label table", "row", _rows_in_memory(table)
    # CSV keeps the second row of a header, such as 一级 and 二级 under 技术分支, as a row.
    if rows and sum(says_only_level(name_key(any_text(cell))) for cell in rows[0].cells.values()) > 1:
        rows = list(under_whole_header(iter(rows[1:]), rows[0])[0])
    columns = find_columns(Header(source, {name: None for row in rows for name in row.cells}, rows))
    placed = [TableRow(row, source, unit) for row in rows]
    labels = labels_by_level(placed, columns) if columns.levels else _labels_by_row(placed, columns.parts)
    for label in labels:
        # Rules from several cells may pass a limit only together.
        with located(f"{source}: in the joined rules of the label {label.id!r},"):
            positive_terms(label.rule)
    return _respelled(labels)


def write_label_table(path: Path, labels: Iterable[Label]) -> None:
    """With columns for rules and codes if any label has them."""
    labels = list(labels)
    names = [*USUAL_NAMES, *("rule", "codes") * any(label.rule or label.codes for label in labels)]
    rows = []
    for label in labels:
        keywords = list_cell(label.keywords, "; ", BETWEEN_KEYWORDS)
        examples = list_cell(label.examples, "\n", BETWEEN_EXAMPLES)
        cells = (label.id, label.name, label.description, keywords, examples, label.parent)
        rows.append([*map(clean_text, cells), label.rule, "; ".join(label.codes)][: len(names)])
    write_csv(path, dict.fromkeys(names, str), rows)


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


def _labels_by_row(rows: Iterable[TableRow], parts: Parts) -> list[Label]:
    labels = []
    line_of: dict[str, int] = {}
    for row in rows:
        if not (label_id := row.first(parts, "id")):
            raise row.error("the id is blank. Fill it in or remove the row.")
        if label_id in line_of:
            raise row.error(
                f"the id {label_id!r} is on {row.unit} {line_of[label_id]} too. "
                "Keep one of the repeated rows."
            )
        line_of[label_id] = row.row.line
        label = row.label(label_id, parts)
        labels.append(replace(label, name=row.first(parts, "name"), parent=row.first(parts, "parent")))
    return labels


def _respelled(labels: Sequence[Label]) -> list[Label]:
    """pandas saves a column of numbers that has blanks as `1.0` and `NaN`. Two rows stay two labels."""
    usual = usual_spellings(label.id for label in labels)
    uses = Counter(usual.values())
    ids = {old: new if uses[new] == 1 else old for old, new in usual.items()}
    known = {*ids.values(), *(label.name for label in labels)}
    parents = usual_spellings((label.parent for label in labels), known)
    parents = {old: "" if is_missing(new) and new not in known else new for old, new in parents.items()}
    return [replace(label, id=ids[label.id], parent=parents[label.parent]) for label in labels]
