"""Noticing that someone has typed over a model's answer, which the results beside it then contradict."""

import re
from typing import Any

from paircore.errors import DataError
from paircore.io.annotation.answers import read_answer
from paircore.io.columns.known_names import CANDIDATES, GUESS, NAMES, REVIEW, RUNNER_UP
from paircore.io.rows import cell_items, cell_list, cell_text, joined_text

_AFTER_CANDIDATE = re.compile(r" \([01][.,]\d\d\)(?:; |$)")
_DATE_LIKE_ID = re.compile(r"\d{1,4}(?:[-/]\d{1,2}){1,2}(?: |$)")
_DATE = re.compile(
    r"\d+-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d|\d+月\d+日|(?:\d{4}[-/]\d+[-/]\d+|\d+/\d+/\d{4})[ T\d:]*"
)


def typed_over(cells: dict[str, Any]) -> Any:
    """The cell of the answer, or of its name, if a person has changed it. Otherwise `None`."""
    candidates = _candidates(cells.get(CANDIDATES))
    if not (candidates and NAMES in cells and RUNNER_UP in cells):
        return None
    try:
        guess, names = _labels(cells.get(GUESS)), joined_text(cells[NAMES])
        runner_up = cell_text(cells[RUNNER_UP])
    except DataError:  # labelpair writes no such cell.
        return cells.get(GUESS)
    if guess is None:
        return cells[NAMES] if names and _is(runner_up, candidates[0]) else None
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
    shows_name = isinstance(cells[CANDIDATES], str) and len(guess) == 1 and _is(guess[0], candidates[0])
    return cells[NAMES] if shows_name and not has_own_name else None


def _agrees(guess: list[str], count: int, runner_up: str, candidates: list[str]) -> bool:
    """A model's answer has `count` labels, one for each name, and then the runner-up is the best."""
    is_shortened = len(guess) < min(count, len(candidates))
    if runner_up in guess or len(guess) > count or (is_shortened and ";" not in "".join(candidates)):
        return False
    others = list(candidates)
    for label in guess:
        if own := next((each for each in others if _is(label, each)), None):
            others.remove(own)
    return next((place for place, each in enumerate(others) if _is(runner_up, each)), 0) == 0


def _is_lookalike(guess: list[str], names: str, runner_up: str, candidates: list[str]) -> bool:
    """`solar` typed over `solar cell` passes for that candidate, but the name shows what the answer was."""
    if len(guess) != 1 or not any(_is(guess[0], each) for each in candidates):
        return False
    best, _, name = candidates[0].partition(" ")
    if candidates[0].replace(" ", "_") == names.replace(" ", "_"):
        best = candidates[0]
    elif name != names or guess[0] == candidates[0]:
        return False
    return not any(each == best or _is_same_number(each, best) for each in (guess[0], runner_up))


def _labels(cell: Any) -> list[str] | None:
    answer = read_answer(cell, several=True)
    listed = cell_list(answer)
    return listed if listed is not None else [text] if (text := cell_text(answer)) else None


def _candidates(cell: Any) -> list[str]:
    """Each is a label's id, which its name may follow."""
    if isinstance(cell, list):
        return [str(each.get("label")) for each in cell if isinstance(each, dict)]
    return _AFTER_CANDIDATE.split(cell)[:-1] if isinstance(cell, str) else []


def _is(label: str, candidate: str) -> bool:
    starts = bool(label) and f"{candidate} ".startswith(f"{label} ")
    return starts or _is_same_number(label, candidate.partition(" ")[0])


def _is_same_number(typed: str, own: str) -> bool:
    try:  # A spreadsheet program drops the zeros of 07 and of 1.10.
        return float(typed.replace(",", ".")) == float(own)
    except ValueError:
        return False
