"""Fitting a linear scorer. Each solver also gives every row's scores from a fit without its group."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from paircore.splits import assign_folds, rows_by_group
from recall.scorer import Lessons

_FOLDS = 5
_MARGIN_COST = 0.7

Linear = tuple[np.ndarray, np.ndarray]
"""A features × labels array of weights, and a bias for each label."""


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


def sparse_margins(features: Any, lessons: Lessons, seed: int) -> tuple[Linear, np.ndarray]:
    """A class-balanced linear SVM for each label, in time that grows with the number of non-zero features."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    balance = "balanced" if lessons.multi_label else None
    svm = LinearSVC(C=_MARGIN_COST, class_weight=balance, dual=True, tol=0.05, random_state=seed)
    row_weights = lessons.weights

    def fit(rows: np.ndarray) -> Linear:
        chosen, targets = features[rows].astype(np.float64), lessons.targets[rows]
        weights = np.zeros((features.shape[1], targets.shape[1]), dtype=np.float32)
        bias = np.where(targets.any(axis=0), 1.0, -1.0)
        for column in np.flatnonzero(targets.any(axis=0) & ~targets.all(axis=0)):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm.fit(chosen, targets[:, column], sample_weight=row_weights[rows])
            weights[:, column], bias[column] = svm.coef_[0], svm.intercept_[0]
        # From margins at -1 and 1 to ridge's scale of 0 and 1.
        return weights / 2, (bias + 1) / 2

    return _cross_fit(fit, features, lessons, seed)


def primal_ridge(
    features: np.ndarray, lessons: Lessons, ridge: float, seed: int
) -> tuple[Linear, np.ndarray]:
    """Ridge on dense features, in time that grows with the rows rather than with their cube."""
    row_weights = lessons.weights.astype(np.float32)

    def fit(rows: np.ndarray) -> Linear:
        weighted = features[rows].T * row_weights[rows]
        spread = weighted @ features[rows] + ridge * np.eye(features.shape[1])
        targets = lessons.targets[rows].astype(np.float32)
        bias = row_weights[rows] @ targets / max(row_weights[rows].sum(), 1e-9)
        return np.linalg.solve(spread, weighted @ (targets - bias)).astype(np.float32), bias

    return _cross_fit(fit, features, lessons, seed)


def _cross_fit(
    fit: Callable[[np.ndarray], Linear], features: Any, lessons: Lessons, seed: int
) -> tuple[Linear, np.ndarray]:
    folds = assign_folds(lessons.targets, lessons.groups, _FOLDS, seed)
    held_out = np.zeros(lessons.targets.shape)
    for fold in np.unique(folds):
        weights, bias = fit(np.flatnonzero(folds != fold))
        held_out[folds == fold] = features[folds == fold] @ weights + bias
    return fit(np.arange(len(folds))), held_out
