import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import labelpair
from labelpair_recall.model import fit_recall
from labelpair_recall.scorers.base import Sample
from labelpair_recall.solvers import DenseRidge, Sgd, kernel_ridge
from labelpair_recall.training_set import TrainingSet
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.settings.loading import load_settings
from tests.tiny import TOPICS, multi_label_rows, single_label_rows


def test_held_out_scores_equal_a_refit_without_the_group():
    rng = np.random.default_rng(0)
    points, groups = rng.normal(size=(20, 6)), np.array([0, 0, 0, 1, 1, *range(2, 17)])
    training_set = TrainingSet(
        [None] * 20, np.eye(3, dtype=bool)[[0] * 12 + [1] * 5 + [2] * 3], groups, False, 20
    )
    _, held_out = kernel_ridge(points @ points.T, training_set, 0.5)
    for group in set(groups):
        rest = groups != group
        refit = KernelRidge(alpha=0.5).fit(
            points[rest], training_set.targets[rest] * 1.0, training_set.weights[rest]
        )
        np.testing.assert_allclose(held_out[~rest], refit.predict(points[~rest]), atol=1e-8)


@pytest.mark.parametrize("kernel_rows", [1000, 0])
@pytest.mark.parametrize("shuffled", [False, True])
def test_both_solvers_learn_what_is_there_and_nothing_else(kernel_rows, shuffled):
    rng = np.random.default_rng(0)
    rows = single_label_rows(200)
    encoded = np.tile(np.eye(4, 300), (50, 1)).astype("float32") * 10 + rng.normal(size=(200, 300)).astype(
        "float32"
    )
    if shuffled:
        rows = [
            row | {"label": other["label"]} for row, other in zip(rows, rng.permutation(rows), strict=True)
        ]
    training_set = TrainingSet.gather(
        list(read_records(rows)), LabelSet(map(Label, TOPICS)), multi_label=False
    )
    recall, scores = fit_recall(
        training_set, encoded, load_settings({"recall": {"kernel_rows": kernel_rows}})
    )
    accuracy = (scores.argmax(axis=1) == training_set.targets.argmax(axis=1)[:, None]).mean(axis=0)
    assert (accuracy < 0.35).all() if shuffled else (accuracy > 0.9).all()
    confidence = recall.fusion.probabilities(scores).max(axis=1).mean()
    assert confidence < 0.5 if shuffled else confidence > 0.9


@pytest.mark.parametrize("rows", [single_label_rows, multi_label_rows])
def test_sgd_learns_a_large_set_and_holds_rows_out(rows, monkeypatch):
    monkeypatch.setattr("labelpair_recall.solvers._MOST_CELLS_FOR_SVM", 0)
    monkeypatch.setattr("labelpair_recall.solvers.LinearSvm", None)
    model = labelpair.train(rows(600), preset="fast", config={"recall": {"kernel_rows": 0}})
    assert model.evaluate(rows(100, seed=1))["macro_f1"] > 0.95

    random_labels = np.eye(4, dtype=bool)[np.random.default_rng(0).integers(4, size=200)]
    solver = Sgd(sparse.identity(200, dtype=np.float32, format="csr"), False, 0)
    (weights, _), held_out = solver.cross_fit(
        TrainingSet([None] * 200, random_labels, np.arange(200), False, 200)
    )
    assert (weights.argmax(axis=1) == random_labels.argmax(axis=1)).all()
    assert not held_out.any()


def test_dense_ridge_in_blocks_is_ridge(monkeypatch):
    monkeypatch.setattr("labelpair_recall.solvers._ROWS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    features, targets, row_weights = rng.normal(size=(30, 5)), rng.random((30, 3)) < 0.4, rng.random(30)
    weights, bias = DenseRidge(features, 0.5, 0).fit(Sample(np.arange(30), targets, row_weights))
    assert bias == pytest.approx(np.average(targets, axis=0, weights=row_weights), abs=1e-5)
    expected = Ridge(0.5, fit_intercept=False).fit(features, targets - bias, row_weights).coef_.T
    assert weights == pytest.approx(expected, abs=1e-5)
