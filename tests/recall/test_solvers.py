import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge

from paircore.config import load_settings
from paircore.files.reading import read_records
from paircore.labels import Label, LabelSet
from recall.model import fit_recall
from recall.scorer import Lessons
from recall.solvers import kernel_ridge
from tests.tiny import TOPICS, single_label_rows


def test_held_out_scores_equal_a_refit_without_the_group():
    rng = np.random.default_rng(0)
    points, groups = rng.normal(size=(20, 6)), np.array([0, 0, 0, 1, 1, *range(2, 17)])
    lessons = Lessons([None] * 20, np.eye(3, dtype=bool)[[0] * 12 + [1] * 5 + [2] * 3], groups, False, 20)
    _, held_out = kernel_ridge(points @ points.T, lessons, 0.5)
    for group in set(groups):
        rest = groups != group
        refit = KernelRidge(alpha=0.5).fit(points[rest], lessons.targets[rest] * 1.0, lessons.weights[rest])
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
    lessons = Lessons.gather(list(read_records(rows)), LabelSet(map(Label, TOPICS)), multi_label=False)
    recall, evidence = fit_recall(lessons, encoded, load_settings({"recall": {"kernel_rows": kernel_rows}}))
    accuracy = (evidence.argmax(axis=1) == lessons.targets.argmax(axis=1)[:, None]).mean(axis=0)
    assert (accuracy < 0.35).all() if shuffled else (accuracy > 0.9).all()
    sureness = recall.fusion.chances(evidence).max(axis=1).mean()
    assert sureness < 0.5 if shuffled else sureness > 0.9
