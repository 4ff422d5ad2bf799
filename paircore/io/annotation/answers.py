"""Files that come back from labelling: what marks them, and their rows as plain ones."""

import json
import re
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

from paircore.errors import DataError
from paircore.io.columns.known_names import OWN_CODES, TEXT_ROLES
from paircore.io.rows import Row, cell_list, cell_text, name_key
from paircore.labels import NONE_FITS
from paircore.records import Sampling

MARK = "labelpair_pick"
"""The column that shows a file to be one that `suggest` wrote. It holds the row's place in the order."""
OWN_ID = "labelpair_id"
"""Labelling tools put their own number in `id`."""
GROUP = "labelpair_group"
SAMPLING = "labelpair_sampling"
CODES = OWN_CODES
DISPUTED = "labelpair_disputed"
GUESS_COLUMNS = ("guess", "guess_name", "guess_score", "runner_up")
ONE_ANSWER, SEVERAL_ANSWERS = "label", "labels"

_OWN_NAMES = {name_key(name): name for name in (MARK, OWN_ID, GROUP, SAMPLING, CODES, *GUESS_COLUMNS)}
_OTHER_FIELD = "text:"
BETWEEN_ANSWERS = re.compile(r"[;；\n]")


def field_column(field: str) -> str:
    return field if field in TEXT_ROLES else prefixed_column(field)


def prefixed_column(field: str) -> str:
    """A column name that can't be taken for any other."""
    return _OTHER_FIELD + field


def field_columns(names: Collection[str]) -> dict[str, list[str]]:
    """The column behind each field, in reading order."""
    found = {name_key(name): name for name in names if name_key(name) in TEXT_ROLES}
    found |= {name.removeprefix(_OTHER_FIELD): name for name in names if name.startswith(_OTHER_FIELD)}
    return {field: [found[field]] for field in dict.fromkeys([*TEXT_ROLES, *found]) if field in found}


def answer_cell(labels: Collection[str], *, several: bool) -> str:
    """The labels as they are typed into a sheet."""
    if any(label.startswith("[") or (several and BETWEEN_ANSWERS.search(label)) for label in labels):
        return json.dumps(list(labels), ensure_ascii=False)
    return "; ".join(labels) or NONE_FITS


def plain_row(row: Row) -> Row:
    """The row with an answer that reads like any label cell. Rows from elsewhere stay as they are."""
    cells = row.cells
    if any(map(_is_mark, cells)):
        return replace(row, cells=_plain_cells(cells), stored=row.as_stored)
    # doccano adds its comments to every row, and exports a row that nobody labelled with an empty list.
    if isinstance(cells.get("Comments"), list) and isinstance(cells.get(ONE_ANSWER), list):
        answer = read_answer(cells[ONE_ANSWER], several=False)
        return replace(row, cells=cells | {ONE_ANSWER: answer}, stored=row.cells)
    return row


def sampling_of(cells: dict[str, Any]) -> Sampling | None:
    """Of a plain row. A row from `suggest` that is not marked as random was picked."""
    if MARK not in cells:
        return None
    return "random" if name_key(cell_text(cells.get(SAMPLING))) == "random" else "picked"


@lru_cache(maxsize=1024)
def _is_mark(name: str) -> bool:
    return _OWN_NAMES.get(name_key(name)) == MARK


def _plain_cells(cells: dict[str, Any]) -> dict[str, Any]:
    plain = {_OWN_NAMES.get(name_key(name), name): cell for name, cell in cells.items()}
    plain = {name: cell for name, cell in plain.items() if name not in GUESS_COLUMNS}
    if OWN_ID in plain:
        plain["id"] = plain[OWN_ID]
        if not plain.keys() & {ONE_ANSWER, SEVERAL_ANSWERS}:
            plain[ONE_ANSWER] = None
        # There `text` only shows the fields together.
        if any(name != ["text"] for name in field_columns(plain).values()):
            plain.pop("text", None)
    for name, cell in plain.items():
        if (key := name_key(name)) in (ONE_ANSWER, SEVERAL_ANSWERS):
            plain[name] = read_answer(cell, several=key == SEVERAL_ANSWERS)
    return plain


def read_answer(cell: Any, *, several: bool) -> Any:
    """What someone typed or chose, as a label cell."""
    if isinstance(cell, dict):  # As Label Studio's JSON-MIN has several choices.
        cell = cell.get("choices", cell)
    if (labels := cell_list(cell)) is None:
        parts = BETWEEN_ANSWERS.split(cell_text(cell)) if several else [cell_text(cell)]
        labels = [part.strip() for part in parts if part.strip()]
        if len(parts) == 1 and not says_none_fits(parts[0]):
            return cell
    elif isinstance(cell, str) and not labels:  # Someone typed `[]`.
        return []
    if not any(map(says_none_fits, labels)):
        return labels or None
    if len(labels) > 1:
        raise DataError(f"the answer has both {NONE_FITS} and a label. Keep one of them.")
    return []


def says_none_fits(label: str) -> bool:
    return name_key(label).strip("()") == name_key(NONE_FITS).strip("()")
