"""What someone has typed beside or over a model's answers, in a sheet from `predict --keep-columns`."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from paircore.errors import DataError
from paircore.io.annotation.answers import BETWEEN_ANSWERS, read_answer, says_none_fits
from paircore.io.columns.header import Header
from paircore.io.columns.known_names import CANDIDATES, CORRECTION, EVIDENCE, GUESS, NAMES, REVIEW, RUNNER_UP
from paircore.io.labels.cells import parse_labels
from paircore.io.labels.marks import TICKS
from paircore.io.rows import cell_items, cell_list, cell_text, joined_text, name_key
from paircore.labels import NONE_FITS

CONFIRMED = "(ok)"
"""A correction that accepts the guess."""
_AFTER_CANDIDATE = re.compile(r" \([01][.,]\d\d\)(?:; |$)")
_DATE_LIKE_ID = re.compile(r"\d{1,4}(?:[-/]\d{1,2}){1,2}(?: |$)")
_DATE = re.compile(
    r"\d+-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d+月\d+日|(?:\d{4}[-/]\d+[-/]\d+|\d+/\d+/\d{4})[ T\d:]*"
)


@dataclass(frozen=True, slots=True)
class Corrections:
    """How to read a tagged sheet's corrections as labels."""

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
        # The answer that no label fits has no name. With one, it is a label that is called so.
        parts = guess.split("; ")
        has_such_label = name and any(map(says_none_fits, parts))
        labels = parts if has_such_label else parse_labels(read_answer(guess, several=True)) or ()
        guessed.update(labels)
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


def typed_over(cells: dict[str, Any]) -> Any:
    """The cell of the answer, or of its name, if a person has changed it. Otherwise `None`."""
    candidates = _candidates(cells.get(CANDIDATES))
    if not (candidates and NAMES in cells and RUNNER_UP in cells):
        return None
    try:
        names = joined_text(cells[NAMES])
        guess = _labels(cells.get(GUESS), candidates[0] if names else "")
        runner_up = cell_text(cells[RUNNER_UP])
    except DataError:  # labelpair writes no such cell.
        return cells.get(GUESS)
    if guess is None:
        return cells[NAMES] if names and _names_candidate(runner_up, candidates[0]) else None
    if not guess:
        return cells[GUESS] if names or cells.get(REVIEW) in ("yes", True) else None
    # A spreadsheet program turns an id such as 1-2 into a date, and does the same to its name.
    if names == "; ".join(guess) and any(map(str.isdigit, names)) and runner_up not in guess:
        return None
    if _DATE_LIKE_ID.match(candidates[0]) and all(map(_DATE.fullmatch, guess)):
        return None
    count = len(cell_items(cells[NAMES]) or names.split(";")) if names else 0
    if not _agrees(guess, count, runner_up, candidates) or _is_lookalike(guess, names, runner_up, candidates):
        return cells[GUESS]
    has_own_name = candidates[0].replace(" ", "_").endswith(names.replace(" ", "_"))
    shows_name = (
        isinstance(cells[CANDIDATES], str) and len(guess) == 1 and _names_candidate(guess[0], candidates[0])
    )
    return cells[NAMES] if shows_name and not has_own_name else None


def _agrees(guess: list[str], count: int, runner_up: str, candidates: list[str]) -> bool:
    """A model's answer has `count` labels, one for each name, and then the runner-up is the best."""
    is_shortened = len(guess) < min(count, len(candidates))
    if runner_up in guess or len(guess) > count or (is_shortened and ";" not in "".join(candidates)):
        return False
    others = list(candidates)
    for label in guess:
        if own := next((each for each in others if _names_candidate(label, each)), None):
            others.remove(own)
    return next((place for place, each in enumerate(others) if _names_candidate(runner_up, each)), 0) == 0


def _is_lookalike(guess: list[str], names: str, runner_up: str, candidates: list[str]) -> bool:
    """`solar` typed over `solar cell` passes for that candidate, but the name shows what the answer was."""
    if len(guess) != 1 or not any(_names_candidate(guess[0], each) for each in candidates):
        return False
    best, _, name = candidates[0].partition(" ")
    if candidates[0].replace(" ", "_") == names.replace(" ", "_"):
        best = candidates[0]
    elif name != names or guess[0] == candidates[0]:
        return False
    return not any(each == best or _is_same_number(each, best) for each in (guess[0], runner_up))


def _labels(cell: Any, answered: str) -> list[str] | None:
    """`answered` is the best candidate of an answer, which may be a label that is called "(none fits)"."""
    if (listed := cell_list(cell)) is None:
        listed = [part.strip() for part in BETWEEN_ANSWERS.split(cell_text(cell)) if part.strip()]
    if len(listed) == 1 and says_none_fits(listed[0]) and not _names_candidate(listed[0], answered):
        return []
    return listed or ([] if isinstance(cell, str) and cell.strip() else None)


def _candidates(cell: Any) -> list[str]:
    """Each is a label's id, which its name may follow."""
    if isinstance(cell, list):
        return [str(each.get("label")) for each in cell if isinstance(each, dict)]
    return _AFTER_CANDIDATE.split(cell)[:-1] if isinstance(cell, str) else []


def _names_candidate(label: str, candidate: str) -> bool:
    starts = bool(label) and f"{candidate} ".startswith(f"{label} ")
    return starts or _is_same_number(label, candidate.partition(" ")[0])


def _is_same_number(typed: str, own: str) -> bool:
    try:  # A spreadsheet program drops the zeros of 07 and of 1.10.
        return float(typed.replace(",", ".")) == float(own)
    except ValueError:
        return False
