"""The code scorer: a linear model on a patent's own IPC and CPC codes, at every level of their hierarchy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from labelpair_recall.scorers.base import LinearScorer, Sample, Solver, State, ZeroShotPrior
from labelpair_recall.solvers import sparse_cross_fit, sparse_solver
from labelpair_recall.training_set import TrainingSet
from paircore.records import Record
from paircore.settings.schema import Settings

_FEWEST_ROWS = 10


@dataclass(frozen=True)
class CodeFeatures:
    """TF-IDF of each code's class, subclass, main group and full form: B64, B64D, B64D27 and B64D27/24."""

    terms: list[str]
    idf: np.ndarray

    @classmethod
    def fit(cls, records: Sequence[Record]) -> "CodeFeatures":
        counts = Counter(term for record in records for term in _levels(record))
        coded = sum(bool(record.codes) for record in records)
        return cls(list(counts), 1 + np.log((1 + coded) / (1 + np.array(list(counts.values())))))

    def __call__(self, records: Sequence[Record]) -> sparse.csr_matrix:
        """Unit rows, but empty for a record with no known code."""
        columns: list[int] = []
        counts: list[int] = []
        ends = [0]
        for record in records:
            known = {
                self._column[term]: count for term, count in _levels(record).items() if term in self._column
            }
            columns += known
            counts += known.values()
            ends.append(len(columns))
        values = (1 + np.log(counts)) * self.idf[columns]
        rows = np.repeat(np.arange(len(records)), np.diff(ends))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return sparse.csr_matrix((values, columns, ends), (len(records), len(self.terms)), dtype=np.float32)

    @cached_property
    def _column(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms)}


@dataclass(frozen=True)
class CodeScorer(LinearScorer):
    """Learns from the rows that have codes. It gives NaN for other rows, and for a label with no such row."""

    kind = "codes"
    reads = "words"
    zero_shot_prior = ZeroShotPrior(0.25, 0.5, 0.08, 0.25)

    features: CodeFeatures
    learnt: np.ndarray
    """A mask of the labels that had a row with codes."""

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        return _has_codes(training_set.records).sum() >= _FEWEST_ROWS

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        rows, labels = np.flatnonzero(_has_codes(training_set.records)), training_set.targets.shape[1]
        coded, held_out = training_set.subset(rows), np.full(training_set.targets.shape, np.nan)
        features, learnt = CodeFeatures.fit(coded.records), coded.targets.sum(axis=0) > 0
        weights, bias = np.zeros((0, labels), dtype=np.float32), np.zeros(labels)
        if len(rows):
            (weights, bias), scores = sparse_cross_fit(features(coded.records), coded, settings)
            held_out[rows] = np.where(learnt, scores, np.nan)
        return cls(weights, bias, features, learnt), held_out

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        records = [*training_set.records, *pool]
        coded = _has_codes(records)
        solve_all = sparse_solver(CodeFeatures.fit(records)(records), training_set, settings)

        def solve(sample: Sample) -> np.ndarray:
            own = coded[sample.rows]
            if not own.any():
                return np.full((len(records), sample.targets.shape[1]), np.nan)
            scores = solve_all(Sample(sample.rows[own], sample.targets[own], sample.weights[own]))
            return np.where(np.outer(coded, sample.targets[own].any(axis=0)), scores, np.nan)

        return solve

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        rows = self.features(records)
        return np.where(
            np.outer(rows.getnnz(axis=1) > 0, self.learnt), rows @ self.weights + self.bias, np.nan
        )

    def state(self) -> State:
        arrays = {name: getattr(self, name) for name in ("weights", "bias", "learnt")}
        return {"terms": self.features.terms}, arrays | {"idf": self.features.idf}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        features = CodeFeatures(values["terms"], arrays["idf"])
        return cls(arrays["weights"], arrays["bias"], features, arrays["learnt"])


def _levels(record: Record) -> Counter[str]:
    return Counter(
        level
        for code in record.codes
        for level in dict.fromkeys((code[:3], code[:4], code.partition("/")[0], code))
    )


def _has_codes(records: Sequence[Record]) -> np.ndarray:
    return np.array([bool(record.codes) for record in records], dtype=bool)
