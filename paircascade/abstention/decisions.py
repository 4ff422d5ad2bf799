"""From probabilities to each row's answer: its labels, a parent of theirs, or that it needs review."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelpair_recall.shortlist import answers
from paircascade.abstention.thresholds import NEARLY_EVEN, AbstentionThresholds
from paircore.labels import LabelSet


class Parents:
    """The labels and headings that have labels below them, in the column order of rows × parents arrays."""

    def __init__(self, labels: LabelSet) -> None:
        self.ids = list(labels.branches)
        place = {parent: column for column, parent in enumerate(self.ids)}
        self._labels = _incidence(list(labels.branches.values()), len(labels))
        above = [[place[each] for each in labels.path(parent)[:-1] if each in place] for parent in self.ids]
        self._above = _incidence(above, len(self.ids))

    def probabilities(self, probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
        """That a text has a label at or below each parent."""
        if multi_label:
            return -np.expm1(np.log1p(-np.minimum(probabilities, 1 - 1e-12)) @ self._labels.T)
        return np.minimum(probabilities @ self._labels.T, 1)

    def over(self, labels: np.ndarray) -> np.ndarray:
        """From a mask of labels to one of the parents that have any of them."""
        return labels @ self._labels.T > 0

    def under(self, parents: np.ndarray) -> np.ndarray:
        return parents @ self._labels > 0

    def deepest(self, parents: np.ndarray) -> np.ndarray:
        return parents & (parents @ self._above == 0)


@dataclass(frozen=True)
class Decision:
    """Masks of each row's answers, and of the rows that need review."""

    labels: np.ndarray
    parents: np.ndarray
    """Given in place of the labels below them."""
    parent_probabilities: np.ndarray
    review: np.ndarray
    no_label_fits: np.ndarray
    unchecked: np.ndarray


def decide(
    probabilities: np.ndarray,
    ood_score: np.ndarray,
    threshold: float | None,
    parents: Parents | None,
    thresholds: AbstentionThresholds,
) -> Decision:
    labels, in_distribution = answers(probabilities, threshold), ood_score >= thresholds.ood
    parent_probabilities = np.zeros((len(probabilities), 0))
    given = parent_probabilities.astype(bool)
    if parents:
        lowest = max(thresholds.labels if thresholds.support else 0, NEARLY_EVEN)
        confident = labels & (probabilities >= lowest)
        parent_probabilities = parents.probabilities(probabilities, threshold is not None)
        given = parents.deepest((parent_probabilities >= thresholds.parents) & ~parents.over(confident))
        labels &= ~(given.any(axis=1, keepdims=True) if threshold is None else parents.under(given))
    only_parents = given.any(axis=1) & ~labels.any(axis=1)
    review = ~(in_distribution & (only_parents | thresholds.passed(probabilities, labels)))
    # Without a target, an empty answer is kept, and is merely unsure.
    is_declined = review & bool(thresholds.support)
    no_label_fits = ~in_distribution | (is_declined & ~labels.any(axis=1) & ~only_parents)
    unchecked = thresholds.is_unchecked(labels)
    if thresholds.support:
        labels[review], given[review] = False, False
    return Decision(labels, given, parent_probabilities, review, no_label_fits, unchecked)


def _incidence(columns_of_rows: list[list[int]], width: int) -> sparse.csr_array:
    matrix = sparse.lil_array((len(columns_of_rows), width))
    for row, columns in enumerate(columns_of_rows):
        matrix[row, columns] = 1
    return matrix.tocsr()
