"""Fitting a linear scorer by ridge, a linear SVM or SGD, and every row's out-of-fold scores."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, softmax

from labelpair_recall.features.lexical import all_cosines
from labelpair_recall.scorers.base import FOLDS, Sample, Solver
from labelpair_recall.training_set import TrainingSet
from paircore.settings.schema import Settings
from paircore.splits import assign_folds, rows_by_group
from paircore.threads import cores, map_in_threads

_SVM_COST = 0.7
_MOST_CELLS_FOR_SVM = 2_000_000
_ROWS_AT_ONCE = 8192
Linear = tuple[np.ndarray, np.ndarray]
"""A features × labels array of weights, and a bias for each label."""
_EPOCHS = 3
_RATE = 5.0
_BATCH_ROWS = 64
_LEAST_ERROR = 0.02
_MOST_ROW_WEIGHT = 4.0
_LOGITS_A_UNIT = 15.0
"""Brings the scores to the scale of ridge's, which fusion expects."""


def sparse_cross_fit(
    rows: sparse.csr_matrix, training_set: TrainingSet, settings: Settings
) -> tuple[Linear, np.ndarray]:
    """A linear model of sparse features by the solver that suits the data, and out-of-fold scores."""
    if primal := _primal(rows, training_set, settings):
        (weights, bias), held_out = primal.cross_fit(training_set)
    else:
        coefficients, held_out = kernel_ridge(all_cosines(rows), training_set, settings.lexical.ridge)
        weights, bias = rows.T @ coefficients, np.zeros(coefficients.shape[1])
    return (np.ascontiguousarray(weights), bias), held_out


def sparse_solver(rows: sparse.csr_matrix, training_set: TrainingSet, settings: Settings) -> Solver:
    return _primal(rows, training_set, settings) or kernel_solver(all_cosines(rows), settings.lexical.ridge)


def _primal(rows: sparse.csr_matrix, training_set: TrainingSet, settings: Settings) -> "Primal | None":
    """`None` where kernel ridge serves. If most rows lack any one label, an SVM does better."""
    large, multi_label = training_set.given > settings.recall.kernel_rows, training_set.multi_label
    if large and training_set.given * training_set.targets.shape[1] > _MOST_CELLS_FOR_SVM:
        return Sgd(rows, multi_label, settings.seed)
    return LinearSvm(rows, multi_label, settings.seed) if large or multi_label else None


def kernel_ridge(
    kernel: np.ndarray, training_set: TrainingSet, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's coefficients, and exact leave-one-group-out scores. Overwrites `kernel`."""
    kernel[np.diag_indices_from(kernel)] += ridge / training_set.weights
    inverse = linalg.inv(kernel.T, overwrite_a=True, check_finite=False)
    coefficients = inverse @ training_set.targets.astype(inverse.dtype)
    errors = coefficients / inverse.diagonal()[:, None]
    for rows in rows_by_group(training_set.groups):
        if len(rows) > 1:
            errors[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return coefficients, training_set.targets - errors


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
    threads = 1
    """How many fits may run at once."""

    @abstractmethod
    def fit(self, sample: Sample) -> Linear: ...

    def __call__(self, sample: Sample) -> np.ndarray:
        weights, bias = self.fit(sample)
        return self.features @ weights + bias

    def cross_fit(self, training_set: TrainingSet) -> tuple[Linear, np.ndarray]:
        folds = assign_folds(training_set.targets, training_set.groups, self.folds, self.seed)
        row_weights, held_out = training_set.weights, np.zeros(training_set.targets.shape, dtype=np.float32)

        def fit_without(fold: int) -> Linear | None:
            held = folds == fold
            weights, bias = self.fit(
                Sample(np.flatnonzero(~held), training_set.targets[~held], row_weights[~held])
            )
            held_out[held] = self.features[held] @ weights + bias
            return None if held.any() else (weights, bias)

        whole, *_ = map_in_threads(fit_without, [-1, *np.unique(folds).tolist()], min(cores(), self.threads))
        assert whole
        return whole, held_out


@dataclass
class LinearSvm(Primal):
    """A class-balanced linear SVM for each label, on sparse features."""

    features: Any
    multi_label: bool
    seed: int

    def fit(self, sample: Sample) -> Linear:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        balance = "balanced" if self.multi_label else None
        svm = LinearSVC(C=_SVM_COST, class_weight=balance, dual=True, tol=0.05, random_state=self.seed)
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
    """Weighted ridge on dense features, by the normal equations."""

    features: np.ndarray
    ridge: float
    seed: int

    def fit(self, sample: Sample) -> Linear:
        row_weights, width = sample.weights.astype(np.float32), self.features.shape[1]
        bias = np.einsum("r,rl->l", row_weights, sample.targets) / max(row_weights.sum(), 1e-9)
        gram, moments = self.ridge * np.eye(width), np.zeros((width, len(bias)))
        for start in range(0, len(row_weights), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            roots = np.sqrt(row_weights[some, None])
            rows = self.features[sample.rows[some]] * roots
            gram += rows.T @ rows
            moments += rows.T @ ((sample.targets[some] - bias) * roots)
        return np.linalg.solve(gram, moments).astype(np.float32), bias


@dataclass
class Sgd(Primal):
    """A linear model for very many rows and labels, fitted by stochastic gradient descent.

    A row's error is nearly zero for all but a few labels, so a step changes only those labels' weights. An
    SVM for each label would read every row hundreds of times over.
    """

    features: sparse.csr_matrix
    multi_label: bool
    seed: int
    folds = 3
    threads = 2

    def fit(self, sample: Sample) -> Linear:
        random, labels = np.random.default_rng(self.seed), sample.targets.shape[1]
        weights = np.zeros((self.features.shape[1], labels), dtype=np.float32)
        counts = sample.targets.sum(axis=0) + 0.5
        bias = np.log(counts / (len(sample.rows) + 1 - counts)) if self.multi_label else np.zeros(labels)
        order = np.concatenate([random.permutation(len(sample.rows)) for _ in range(_EPOCHS)])
        for start in range(0, len(order), _BATCH_ROWS):
            batch = order[start : start + _BATCH_ROWS]
            rows = self.features[sample.rows[batch]]
            logits = rows @ weights + bias
            errors = (expit(logits) if self.multi_label else softmax(logits, axis=1)) - sample.targets[batch]
            errors[np.abs(errors) < _LEAST_ERROR] = 0
            rates = _RATE * (1 - start / len(order)) * np.minimum(sample.weights[batch], _MOST_ROW_WEIGHT)
            step = (sparse.csr_matrix((errors * rates[:, None]).T, dtype=np.float32) @ rows).tocoo()
            weights.reshape(-1)[step.col.astype(np.int64) * labels + step.row] -= step.data
        weights /= _LOGITS_A_UNIT
        return weights, bias / _LOGITS_A_UNIT + 0.5 * self.multi_label
