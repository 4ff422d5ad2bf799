"""Fitting a linear scorer, and every row's scores from a fit without its group."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from paircore.lanes import cores, in_lanes
from paircore.splits import assign_folds, rows_by_group
from recall.scorer import Lessons

FOLDS = 5
_MARGIN_COST = 0.7
_ROWS_AT_ONCE = 8192

Linear = tuple[np.ndarray, np.ndarray]
"""A features × labels array of weights, and a bias for each label."""


@dataclass(frozen=True)
class Sample:
    """Some of a solver's rows, with a target and a weight for each."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


Solver = Callable[[Sample], np.ndarray]
"""Learns from a sample, and scores all its rows."""


def kernel_ridge(kernel: np.ndarray, lessons: Lessons, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's coefficients, and exact leave-one-group-out scores. Overwrites `kernel`."""
    kernel[np.diag_indices_from(kernel)] += ridge / lessons.weights
    inverse = linalg.inv(kernel.T, overwrite_a=True, check_finite=False)
    coefficients = inverse @ lessons.targets.astype(inverse.dtype)
    errors = coefficients / inverse.diagonal()[:, None]
    for rows in rows_by_group(lessons.groups):
        if len(rows) > 1:
            errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return coefficients, lessons.targets - errors


def kernel_solver(kernel: np.ndarray, ridge: float) -> Solver:
    def solve(sample: Sample) -> np.ndarray:
        own = kernel[np.ix_(sample.rows, sample.rows)]
        own[np.diag_indices_from(own)] += ridge / sample.weights
        factor = linalg.cho_factor(own.T, overwrite_a=True, check_finite=False)
        coefficients = np.zeros((len(kernel), sample.targets.shape[1]), dtype=kernel.dtype)
        coefficients[sample.rows] = linalg.cho_solve(factor, sample.targets.astype(kernel.dtype))
        return kernel @ coefficients

    return solve


class Primal(ABC):
    """A solver whose time grows with the rows rather than with their cube."""

    features: Any
    seed: int
    folds = FOLDS
    lanes = 1
    """How many fits may run at once."""

    @abstractmethod
    def fit(self, sample: Sample) -> Linear: ...

    def __call__(self, sample: Sample) -> np.ndarray:
        weights, bias = self.fit(sample)
        return self.features @ weights + bias

    def cross_fit(self, lessons: Lessons) -> tuple[Linear, np.ndarray]:
        folds = assign_folds(lessons.targets, lessons.groups, self.folds, self.seed)
        row_weights, held_out = lessons.weights, np.zeros(lessons.targets.shape, dtype=np.float32)

        def fit_without(fold: int) -> Linear | None:
            held = folds == fold
            weights, bias = self.fit(
                Sample(np.flatnonzero(~held), lessons.targets[~held], row_weights[~held])
            )
            held_out[held] = self.features[held] @ weights + bias
            return None if held.any() else (weights, bias)

        whole, *_ = in_lanes(fit_without, [-1, *np.unique(folds).tolist()], min(cores(), self.lanes))
        assert whole
        return whole, held_out


@dataclass
class Margins(Primal):
    """A class-balanced linear SVM for each label, on sparse features."""

    features: Any
    multi_label: bool
    seed: int

    def fit(self, sample: Sample) -> Linear:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        balance = "balanced" if self.multi_label else None
        svm = LinearSVC(C=_MARGIN_COST, class_weight=balance, dual=True, tol=0.05, random_state=self.seed)
        chosen, targets = self.features[sample.rows].astype(np.float64), sample.targets
        weights = np.zeros((chosen.shape[1], targets.shape[1]), dtype=np.float32)
        bias = np.where(targets.any(axis=0), 1.0, -1.0)
        for column in np.flatnonzero(targets.any(axis=0) & ~targets.all(axis=0)):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm.fit(chosen, targets[:, column], sample_weight=sample.weights)
            weights[:, column], bias[column] = svm.coef_[0], svm.intercept_[0]
        # From margins at -1 and 1 to ridge's scale of 0 and 1.
        return weights / 2, (bias + 1) / 2


@dataclass
class DenseRidge(Primal):
    features: np.ndarray
    ridge: float
    seed: int

    def fit(self, sample: Sample) -> Linear:
        row_weights, width = sample.weights.astype(np.float32), self.features.shape[1]
        bias = np.einsum("r,rl->l", row_weights, sample.targets) / max(row_weights.sum(), 1e-9)
        spread, pull = self.ridge * np.eye(width), np.zeros((width, len(bias)))
        for start in range(0, len(row_weights), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            roots = np.sqrt(row_weights[some, None])
            rows = self.features[sample.rows[some]] * roots
            spread += rows.T @ rows
            pull += rows.T @ ((sample.targets[some] - bias) * roots)
        return np.linalg.solve(spread, pull).astype(np.float32), bias
