"""What someone has typed beside a model's guesses, in a sheet that `predict --keep-columns` wrote."""

import hashlib
from dataclasses import dataclass
from typing import Any

from paircore.errors import DataError
from paircore.io.annotation.answers import NONE_FITS, read_answer
from paircore.io.annotation.overtyping import typed_over
from paircore.io.columns.header import Header
from paircore.io.columns.known_names import CANDIDATES, CORRECTION, EVIDENCE, GUESS, NAMES, RUNNER_UP
from paircore.io.labels.cells import parse_labels
from paircore.io.labels.marks import TICKS
from paircore.io.rows import cell_items, cell_text, joined_text, name_key

CONFIRMED = "(ok)"
"""A correction that accepts the guess."""


@dataclass(frozen=True, slots=True)
class Corrections:
    column: str
    guess_column: str
    ids_by_name: dict[str, str]
    guessed: frozenset[str]
    """The labels that the model offers anywhere in the sheet."""
    separator: str | None

    def read(self, cells: dict[str, Any]) -> tuple[str, ...] | None:
        """`None` where nothing is typed. A guess counts only if the correction accepts it."""
        cell = cells.get(self.column)
        if _confirms(cell):
            if (guess := self._labels(cells.get(self.guess_column))) is None:
                raise DataError(f"the correction accepts a guess, but {GUESS} is blank. Type the label.")
            return guess
        return self._labels(typed_over(cells) if _is_blank(cell) else cell)

    def _labels(self, cell: Any) -> tuple[str, ...] | None:
        # A label or its name may itself have a semicolon.
        if isinstance(cell, str) and (label := self.ids_by_name.get(cell_text(cell))):
            return (label,)
        labels = parse_labels(read_answer(cell, several=True), self.separator)
        return labels and tuple(dict.fromkeys(self.ids_by_name.get(each, each) for each in labels))


def find_corrections(header: Header, separator: str | None) -> Corrections | None:
    column, guesses, names, runners_up = (
        next(iter(header.matching([name])), "") for name in (CORRECTION, GUESS, NAMES, RUNNER_UP)
    )
    # With that column deleted, an answer may still be typed over.
    if not (column or (guesses and header.has(CANDIDATES))):
        return None
    guessed = set(header.filled(runners_up))
    ids_by_name: dict[str, set[str]] = {}
    untouched = (row.cells for row in header.rows if typed_over(row.cells) is None)
    pairs = {(joined_text(cells.get(guesses)), joined_text(cells.get(names))) for cells in untouched}
    for guess, name in pairs:
        guessed.update(labels := parse_labels(read_answer(guess, several=True)) or ())
        if name and len(labels) == 1:
            ids_by_name.setdefault(name, set()).update(labels)
    unambiguous = {name: min(ids) for name, ids in ids_by_name.items() if len(ids) == 1}
    ids = {label: label for label in guessed}
    return Corrections(column or CORRECTION, guesses, unambiguous | ids, frozenset(guessed), separator)


def with_implied_correction(cells: dict[str, Any]) -> dict[str, Any]:
    """Copy a prediction that is accepted or typed over into the correction, which the next run keeps."""
    if (guess := cells.get(GUESS)) not in (None, "") and _confirms(cells.get(CORRECTION)):
        return cells | {CORRECTION: guess}
    if GUESS in cells and _is_blank(cells.get(CORRECTION)) and (typed := typed_over(cells)) is not None:
        return cells | {CORRECTION: typed}
    return cells


def carried_note(correction: Any) -> str:
    """What the evidence says beside a correction that comes from an earlier sheet."""
    return "" if _is_blank(correction) else f"Corrected earlier to {joined_text(correction) or NONE_FITS}."


def is_carried(cells: dict[str, Any]) -> bool:
    note = carried_note(cells.get(CORRECTION))
    return bool(note) and str(cells.get(EVIDENCE)).startswith(note)


def results_digest(cells: dict[str, Any]) -> str:
    results = "\n".join(str(cells.get(name)) for name in (CANDIDATES, EVIDENCE))
    return hashlib.sha256(results.encode(errors="replace")).hexdigest()[:12]


def _is_blank(cell: Any) -> bool:
    return not isinstance(cell, dict) and cell_items(cell) is None and not cell_text(cell)


def _confirms(cell: Any) -> bool:
    return isinstance(cell, str) and name_key(cell) in {CONFIRMED, *TICKS}
