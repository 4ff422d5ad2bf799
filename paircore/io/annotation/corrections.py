"""What someone has typed beside or over a model's answers, in a sheet from `predict --keep-columns`."""

import hashlib
from dataclasses import dataclass
from typing import Any

from paircore.errors import DataError
from paircore.io.annotation.answers import read_answer, says_none_fits
from paircore.io.annotation.overtyping import typed_over, typed_over_final
from paircore.io.columns.header import Header
from paircore.io.columns.results import DEFAULT_COLUMNS, ResultColumns
from paircore.io.labels.cells import parse_labels
from paircore.io.labels.marks import TICKS
from paircore.io.rows import cell_items, cell_text, joined_text, name_key
from paircore.labels import NONE_FITS

CONFIRMED = "(ok)"
"""A correction that accepts the guess."""


@dataclass(frozen=True, slots=True)
class Corrections:
    """How to read the corrections of one facet of a tagged sheet as labels."""

    columns: ResultColumns
    ids_by_name: dict[str, str]
    guessed: frozenset[str]
    """The labels that the model offers anywhere in the sheet."""
    separator: str | None

    @property
    def column(self) -> str:
        return self.columns.correction

    def read(self, cells: dict[str, Any]) -> tuple[str, ...] | None:
        """`None` where nothing is typed. A guess counts only if the correction accepts it."""
        cell = correction_in(cells, self.columns)
        if confirms(cell):
            raise DataError(
                f"the correction accepts a guess, but {self.columns.labels} is blank. Type the label."
            )
        return self._labels(cell)

    def _labels(self, cell: Any) -> tuple[str, ...] | None:
        # A label or its name may itself have a semicolon.
        if isinstance(cell, str) and (label := self.ids_by_name.get(cell_text(cell))):
            return (label,)
        labels = parse_labels(read_answer(cell, several=True), self.separator)
        return labels and tuple(dict.fromkeys(self.ids_by_name.get(each, each) for each in labels))


def takes_corrections(columns: ResultColumns) -> bool:
    """With that column deleted, an answer may still be typed over."""
    return "correction" in columns.found or columns.found.keys() >= {"labels", "candidates"}


def find_corrections(
    header: Header, separator: str | None, facet: ResultColumns | None = DEFAULT_COLUMNS
) -> Corrections | None:
    if facet is None or not takes_corrections(columns := facet.among(header.names)):
        return None
    guessed = set(header.filled(columns.runner_up)) - {NONE_FITS}
    ids_by_name: dict[str, set[str]] = {}
    untouched = (row.cells for row in header.rows if typed_over(row.cells, columns) is None)
    pairs = {
        (joined_text(each.get(columns.labels)), joined_text(each.get(columns.names))) for each in untouched
    }
    for guess, name in pairs:
        # The answer that no label fits has no name. With one, it is a label that is called so.
        parts = guess.split("; ")
        has_such_label = name and any(map(says_none_fits, parts))
        labels = parts if has_such_label else parse_labels(read_answer(guess, several=True)) or ()
        guessed.update(labels)
        if name and len(labels) == 1:
            ids_by_name.setdefault(name, set()).update(labels)
    unambiguous = {name: min(ids) for name, ids in ids_by_name.items() if len(ids) == 1}
    ids = {label: label for label in guessed}
    return Corrections(columns, unambiguous | ids, frozenset(guessed), separator)


def correction_in(cells: dict[str, Any], columns: ResultColumns = DEFAULT_COLUMNS) -> Any:
    """The cell with the newest answer that a person has given beside or over the results, if there is one.

    For `(ok)` it is the guess, unless that is blank.
    """
    cell = cells.get(columns.correction)
    is_new = not (is_blank(cell) or is_carried(cells, columns))
    if not is_new or confirms(cell):
        if (final := typed_over_final(cells, columns)) is not None:
            return final
        if confirms(cell) and not is_blank(guess := cells.get(columns.labels)):
            return guess
    return typed_over(cells, columns) if is_blank(cell) else cell


def with_implied_correction(
    cells: dict[str, Any], columns: ResultColumns = DEFAULT_COLUMNS
) -> dict[str, Any]:
    """Copy a prediction that is accepted or typed over into the correction, which the next run keeps."""
    if columns.labels not in cells and columns.final not in cells:
        return cells
    cell = correction_in(cells, columns)
    return (
        cells if cell is None or cell is cells.get(columns.correction) else cells | {columns.correction: cell}
    )


def carried_note(correction: Any) -> str:
    """What the evidence says beside a correction that comes from an earlier sheet."""
    return "" if is_blank(correction) else f"Corrected earlier to {joined_text(correction) or NONE_FITS}."


def is_carried(cells: dict[str, Any], columns: ResultColumns = DEFAULT_COLUMNS) -> bool:
    note = carried_note(cells.get(columns.correction))
    return bool(note) and f"{cells.get(columns.evidence)} ".startswith(f"{note} ")


def results_digest(cells: dict[str, Any], columns: ResultColumns = DEFAULT_COLUMNS) -> str:
    results = "\n".join(str(cells.get(name)) for name in (columns.candidates, columns.evidence))
    return hashlib.sha256(results.encode(errors="replace")).hexdigest()[:12]


def is_blank(cell: Any) -> bool:
    return not isinstance(cell, dict) and cell_items(cell) is None and not cell_text(cell)


def confirms(cell: Any) -> bool:
    return isinstance(cell, str) and name_key(cell) in {CONFIRMED, *TICKS}
