"""Label Studio's exports as plain rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

from paircore.errors import DataError, located
from paircore.io.annotation.answers import DISPUTED, MARK, ONE_ANSWER, read_answer
from paircore.io.columns.known_names import ID_ROLES, TEXT_ROLES, role_of
from paircore.io.rows import Row, listed, name_key

_Votes: TypeAlias = dict[str, list[tuple[str, ...]]]
"""By question, the choices of each annotation that counts."""

_BOOKKEEPING = frozenset(("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"))
"""What JSON-MIN and CSV add to a row. Its few values would pass for labels."""


@dataclass(frozen=True, slots=True)
class WantedQuestion:
    """Which of a project's questions holds the labels."""

    named: str | None = None
    """By `--label-col`, which may also name several questions, or a key of the tasks' data."""
    remembered: str | None = None
    """The label column of the model's training data."""
    is_needed: bool = True


def flat_rows(
    rows: Iterator[Row], source: str, row_word: str, wanted: WantedQuestion, known: Collection[str]
) -> Iterator[Row]:
    """Rows from elsewhere stay as they are. `known` has the column names that are expected."""
    for first in rows:
        if _is_task(first):
            yield from _task_rows([first, *rows], source, row_word, wanted, set(map(name_key, known)))
        elif first.cells.keys() >= {"annotator", "annotation_id"}:
            unwanted = _BOOKKEEPING - set(known)
            yield from (_without(row, unwanted) for row in chain([first], rows))
        else:
            yield first
            if first.cells:  # A malformed row shows nothing.
                yield from rows


def _is_task(row: Row) -> bool:
    cells = row.cells
    if not isinstance(data := cells.get("data"), dict):
        return False
    is_shaped = cells.keys() & {"annotations", "completions", "predictions"} or cells.keys() <= {"id", "data"}
    return MARK in data or bool(is_shaped and not any(role_of(name) in TEXT_ROLES for name in cells))


def _without(row: Row, names: Collection[str]) -> Row:
    cells = {name: cell for name, cell in row.cells.items() if name not in names}
    return replace(row, cells=cells, stored=row.cells)


def _task_rows(
    rows: list[Row], source: str, row_word: str, wanted: WantedQuestion, known: set[str]
) -> Iterator[Row]:
    """All are needed at once, since a second question may first be answered in the last task."""
    place = f"{source}, {row_word}"
    votes: dict[int, _Votes] = {}
    for index, row in enumerate(rows):
        if _is_task(row):
            with located(f"{place} {row.line}:"):
                votes[index] = _votes(row.cells)
    keys = {name: None for index in votes for name in rows[index].cells["data"]}
    questions = list({question: None for each in votes.values() for question in each})
    if MARK in keys:  # The user may have added questions to the config that `suggest` wrote.
        answers, kept = {ONE_ANSWER: ONE_ANSWER}, {name: name for name in keys}
    else:
        answers = _answer_columns(questions, wanted, source)
        kept = _data_columns(keys, answers, wanted, known)
    has_id = any(role_of(name) in ID_ROLES for name in kept)
    for index, row in enumerate(rows):
        if index not in votes:
            yield row
            continue
        cells = {} if has_id or "id" not in row.cells else {"id": row.cells["id"]}
        cells |= {kept[name]: cell for name, cell in row.cells["data"].items() if name in kept}
        for column, question in answers.items():
            given = votes[index].get(question, [])
            # The commonest answer, and of those the last.
            cells[column] = Counter(reversed(given)).most_common(1)[0][0] if given else None
            if MARK not in keys:
                with located(f"{place} {row.line}:"):
                    cells[column] = read_answer(cells[column], several=False)
        # With the text in a column of its own, a sheet from `--keep-columns` can be read again.
        unread = {f"data.{name}": cell for name, cell in row.cells["data"].items() if name not in kept}
        stored = row.cells if MARK in keys else cells | unread
        cells[DISPUTED] = any(len(set(votes[index].get(each, ()))) > 1 for each in answers.values())
        yield replace(row, cells=cells, stored=stored)


def _answer_columns(questions: list[str], wanted: WantedQuestion, source: str) -> dict[str, str]:
    """The question behind each column of answers."""
    if wanted.named or name_key(wanted.remembered or "") in map(name_key, questions):
        return {question: question for question in questions}
    if len(questions) > 1 and wanted.is_needed:
        raise DataError(
            f"{source} has answers to several questions: {listed(questions, 30)}. "
            "Choose with --label-col NAME."
        )
    return {ONE_ANSWER: questions[0]} if len(questions) == 1 else {}


def _data_columns(
    keys: Collection[str], answers: Collection[str], wanted: WantedQuestion, known: set[str]
) -> dict[str, str]:
    """The column for each key of the data that is read."""
    if answers and not wanted.named:
        # Labels that were uploaded with the texts are older than the annotations.
        stale = name_key(wanted.remembered or "")
        keys = [name for name in keys if role_of(name) != "label" and name_key(name) != stale]
    unknown = [name for name in keys if name_key(name) not in known]
    is_lone_text = len(unknown) == 1 and all(
        role_of(name) in ID_ROLES for name in keys if name not in unknown
    )
    return {name: "text" if is_lone_text and name in unknown else name for name in keys}


def _votes(task: dict[str, Any]) -> _Votes:
    """The ground truth, where one is marked, is the only vote."""
    everyone: _Votes = {}
    truths: _Votes = {}
    try:
        for annotation in task.get("annotations") or task.get("completions") or []:
            if not annotation.get("was_cancelled"):
                votes = truths if annotation.get("ground_truth") else everyone
                for question, choices in _choices(annotation.get("result") or []).items():
                    votes.setdefault(question, []).append(choices)
    except (AttributeError, LookupError, TypeError):
        raise DataError("the annotations are not as Label Studio writes them. Export JSON again.") from None
    return everyone | truths


def _choices(results: list[dict[str, Any]]) -> dict[str, tuple[str, ...]]:
    """By question. Spans, comments and choices about a span are no labels of the whole text."""
    chosen: dict[str, list[str]] = {}
    for result in results:
        value = result.get("value") or {}
        paths = [*value.get("choices", ()), *value.get("taxonomy", ())]
        if paths and "start" not in value:
            leaves = [path[-1] if isinstance(path, list) else path for path in paths]
            chosen.setdefault(result["from_name"], []).extend(map(str, leaves))
    return {question: tuple(sorted(choices)) for question, choices in chosen.items()}
