"""A linear model for very many rows and labels, fitted by stochastic gradient descent.

A row's error is nearly zero for all but a few labels, so a step changes only those labels' weights. An SVM
for each label would read every row hundreds of times over.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from recall.solvers import Linear, Primal, Sample

_EPOCHS = 3
_RATE = 5.0
_BATCH_ROWS = 64
_LEAST_ERROR = 0.02
_MOST_ROW_WEIGHT = 4.0
_LOGITS_A_UNIT = 15.0
"""Brings the scores to the scale of ridge's, which fusion expects."""


@dataclass
class Descent(Primal):
    features: sparse.csr_matrix
    multi_label: bool
    seed: int
    folds = 3
    lanes = 2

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
