"""The columns of a tagged sheet that need more than a row's prediction: the final answer, levels, families.

They are added when the output is written, so an unfinished job's stored pieces don't hold them.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from paircore.io.annotation.answers import answer_cell
from paircore.io.annotation.corrections import carried_note
from paircore.io.annotation.overtyping import NONE_FITS_NOTE, final_note
from paircore.io.columns.results import ResultColumns
from paircore.io.rows import cell_list
from paircore.io.write.predictions import yes_or_no
from paircore.labels import NONE_FITS, LabelSet


class UserAnswer(NamedTuple):
    """The labels that a person gave a row."""

    labels: tuple[str, ...]
    source: Literal["tag", "correction"]


class RowFacts(NamedTuple):
    """What is known of a row only once the whole input has been read."""

    answer: UserAnswer | None = None
    is_first_in_family: bool = True


class FinalColumns:
    """Completes a row of results. A `flat` one has no lists."""

    def __init__(self, labels: LabelSet, columns: ResultColumns, *, flat: bool) -> None:
        self._labels, self._columns, self._flat = labels, columns, flat
        self._levels = level_columns(labels, columns)
        self._answer_cells = lru_cache(maxsize=4096)(self._cells_of)

    def completed(self, row: dict[str, Any], facts: RowFacts) -> dict[str, Any]:
        columns, mark = self._columns, yes_or_no if self._flat else bool
        added = self._answer_cells(facts.answer.labels if facts.answer else self._guess(row))
        if facts.answer:
            carried = carried_note(row.get(columns.correction))
            final = answer_cell(in_table_order(facts.answer.labels, self._labels), several=True)
            rest = (row.get(columns.evidence) or "").removeprefix(carried).lstrip()
            evidence = " ".join(filter(None, (carried, final_note(final, facts.answer.source), rest)))
            row = row | {columns.evidence: evidence, columns.review: mark(False)}
        return row | added | {columns.first_in_family: mark(facts.is_first_in_family)}

    def _guess(self, row: dict[str, Any]) -> tuple[str, ...] | None:
        """`None` where the model declined."""
        cell = row[self._columns.labels]
        if not self._flat:
            is_declined = row[self._columns.review] and NONE_FITS_NOTE not in row[self._columns.evidence]
            return None if is_declined and not cell else tuple(cell)
        if cell == NONE_FITS and not row[self._columns.names]:
            return ()
        return cell and tuple(cell_list(cell) or cell.split("; "))

    def _cells_of(self, answer: tuple[str, ...] | None) -> dict[str, Any]:
        if answer is None:
            return dict.fromkeys([self._columns.final, *self._levels])
        labels = in_table_order(answer, self._labels)
        paths = list(map(self._labels.path, labels))
        cells: dict[str, Any] = {
            self._columns.final: answer_cell(labels, several=True) if self._flat else labels
        }
        for depth, name in enumerate(self._levels):
            ids = in_table_order({path[depth] for path in paths if depth < len(path)}, self._labels)
            names = [self._labels.name_of(each) or each for each in ids]
            cells[name] = (("; ".join(names) or None) if labels else NONE_FITS) if self._flat else names
        return cells


def level_columns(labels: LabelSet, columns: ResultColumns) -> list[str]:
    return [columns.level(number) for number in range(1, labels.depth + 1) if labels.depth > 1]


def in_table_order(ids: Iterable[str], labels: LabelSet) -> list[str]:
    """So that a set has one spelling. A heading stands before its first label, and unknown labels last."""

    def place(label: str) -> tuple[int, int, str]:
        columns: Sequence[int] = labels.branches.get(label) or [labels.column.get(label, len(labels))]
        return columns[0], len(labels.path(label)), label

    return sorted(ids, key=place)
