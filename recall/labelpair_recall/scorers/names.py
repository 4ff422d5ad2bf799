"""The name scorer: whether a text has the words of a label's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelpair_recall.scorers.base import BaseScorer, State
from labelpair_recall.training_set import TrainingSet
from paircore.languages import to_simplified
from paircore.records import Record
from paircore.settings.schema import Settings

_HAN_PAIR = re.compile(r"(?=([\u3400-\u9fff]{2}))")
_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]+")
_STEM = 5
_WHOLE_NAME = 0.6
"""The score of a text with all of a name's words, before any row has shown better."""
_SHRINKAGE = 2.0
_FEWEST_MATCHES = 10


@dataclass(frozen=True)
class NameScorer(BaseScorer):
    """Ridge on the few words of each label's name, with a prior that favours the rare ones.

    Where a text has several labels, one mention is often all there is of each, and among all of the text's
    n-grams it counts for little.
    """

    kind = "names"
    reads = "words"

    terms: list[str]
    weights: np.ndarray
    """Terms × labels."""

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        if not training_set.multi_label:
            return False
        terms, in_names = _name_terms(training_set)
        found = _occurrences(training_set.records[: training_set.labelled], terms)
        return int(np.count_nonzero((found @ in_names)[training_set.labelled_targets])) >= _FEWEST_MATCHES

    @classmethod
    def fit(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> Self:
        (terms, in_names), targets = _name_terms(training_set), training_set.labelled_targets
        found = _occurrences(training_set.records[: training_set.labelled], terms).tocsc()
        rarity = np.log((2 + len(targets)) / (1 + found.getnnz(axis=0))) / in_names.sum(axis=1)
        weights = in_names * rarity[:, None]
        weights *= _WHOLE_NAME / weights.sum(axis=0).clip(min=1e-9)
        for column in np.flatnonzero(targets.any(axis=0) & in_names.any(axis=0)):
            own = np.flatnonzero(in_names[:, column])
            rows, prior = found[:, own], weights[own, column]
            gram = (rows.T @ rows).toarray() + _SHRINKAGE * np.eye(len(own))
            weights[own, column] = np.linalg.solve(gram, rows.T @ targets[:, column] + _SHRINKAGE * prior)
        return cls(terms, weights.astype(np.float32))

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return _occurrences(records, self.terms) @ self.weights

    def state(self) -> State:
        return {"terms": self.terms}, {"weights": self.weights}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(values["terms"], arrays["weights"])


def _terms(text: str) -> set[str]:
    """The first letters of each word, and each pair of Chinese characters."""
    text = to_simplified(text).casefold()
    return {*(word.removesuffix("s")[:_STEM] for word in _WORD.findall(text)), *_HAN_PAIR.findall(text)}


def _name_terms(training_set: TrainingSet) -> tuple[list[str], np.ndarray]:
    """All names' terms, and a terms × labels mask."""
    names = [_terms(" ".join((label.name, *label.aliases))) for label in training_set.labels or ()]
    terms = sorted(set().union(*names))
    mask = np.array([[term in name for name in names] for term in terms], dtype=bool)
    return terms, mask.reshape(len(terms), training_set.targets.shape[1])


def _occurrences(records: Sequence[Record], terms: Sequence[str]) -> sparse.csr_matrix:
    column = {term: at for at, term in enumerate(terms)}
    found = [sorted(column[term] for term in _terms(record.text) if term in column) for record in records]
    columns, ends = [each for own in found for each in own], np.cumsum([0, *map(len, found)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, ends), (len(records), len(terms)))
