"""From chances to what is said of each row: its labels, or a parent of theirs, or that it needs review."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from paircore.labels import LabelSet
from recall.bars import NEARLY_EVEN, Bars
from recall.choosing import answers


class Parents:
    """The labels and headings that have labels below them, in the column order of rows × parents arrays."""

    def __init__(self, labels: LabelSet) -> None:
        self.ids = list(labels.branches)
        place = {parent: column for column, parent in enumerate(self.ids)}
        self._labels = _incidence(list(labels.branches.values()), len(labels))
        above = [[place[each] for each in labels.path(parent)[:-1] if each in place] for parent in self.ids]
        self._above = _incidence(above, len(self.ids))

    def chances(self, chances: np.ndarray, multi_label: bool) -> np.ndarray:
        """That a text has a label at or below each parent."""
        if multi_label:
            return -np.expm1(np.log1p(-np.minimum(chances, 1 - 1e-12)) @ self._labels.T)
        return np.minimum(chances @ self._labels.T, 1)

    def over(self, labels: np.ndarray) -> np.ndarray:
        """From a mask of labels to one of the parents that have any of them."""
        return labels @ self._labels.T > 0

    def under(self, parents: np.ndarray) -> np.ndarray:
        return parents @ self._labels > 0

    def deepest(self, parents: np.ndarray) -> np.ndarray:
        return parents & (parents @ self._above == 0)


@dataclass(frozen=True)
class Decision:
    labels: np.ndarray
    parents: np.ndarray
    """Given in place of the labels below them."""
    parent_chances: np.ndarray
    review: np.ndarray
    no_fit: np.ndarray


def decide(
    chances: np.ndarray, fit: np.ndarray, threshold: float | None, parents: Parents | None, bars: Bars
) -> Decision:
    labels, fits = answers(chances, threshold), fit >= bars.fit
    parent_chances, given = np.zeros((len(chances), 0)), np.zeros((len(chances), 0), dtype=bool)
    if parents:
        sure = labels & (chances >= max(bars.labels if bars.support else 0, NEARLY_EVEN))
        parent_chances = parents.chances(chances, threshold is not None)
        given = parents.deepest((parent_chances >= bars.parents) & ~parents.over(sure))
        labels &= ~(given.any(axis=1, keepdims=True) if threshold is None else parents.under(given))
    only_parents = given.any(axis=1) & ~labels.any(axis=1)
    review = ~(fits & (only_parents | bars.passed(chances, labels)))
    no_fit = ~fits | (review & ~labels.any(axis=1) & ~only_parents)
    if bars.support:
        labels[review], given[review] = False, False
    return Decision(labels, given, parent_chances, review, no_fit)


def _incidence(columns_of_rows: list[list[int]], width: int) -> sparse.csr_array:
    matrix = sparse.lil_array((len(columns_of_rows), width))
    for row, columns in enumerate(columns_of_rows):
        matrix[row, columns] = 1
    return matrix.tocsr()
