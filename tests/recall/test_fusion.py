import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelpair_recall.fusion import Fusion
from labelpair_recall.shortlist import Shortlist, fit_multi_label_threshold
from paircore.settings.schema import RecallSettings


def drawn_targets(probabilities, rng):
    return rng.multinomial(1, probabilities).astype(bool)


def test_it_recovers_the_weights_behind_single_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 5, 3))
    targets = drawn_targets(Fusion([2.0, 0.5, 0.0], 0, False).probabilities(scores), rng)
    assert Fusion.fit(scores, targets, [1, 1, 1], multi_label=False).weights == pytest.approx(
        [2, 0.5, 0], abs=0.1
    )


def test_it_recovers_the_weight_and_bias_behind_several_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 5, 1))
    targets = rng.random((3000, 5)) < Fusion([3.0], -2.0, True).probabilities(scores)
    fusion = Fusion.fit(scores, targets, [1], multi_label=True)
    assert [*fusion.weights, fusion.bias] == pytest.approx([3, -2], abs=0.15)


def test_a_calibration_curve_follows_odds_that_flatten_out():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(20_000, 5, 1))
    truth = 1 / (1 + np.exp(-np.minimum(4 * margins[..., 0], margins[..., 0])))
    targets = rng.random(truth.shape) < truth
    straight = Fusion.fit(margins, targets, [1], multi_label=True)
    calibrated = straight.with_calibration_curve(margins, targets)
    assert (
        np.abs(calibrated.probabilities(margins) - truth).mean()
        < np.abs(straight.probabilities(margins) - truth).mean() / 2
    )


def test_a_calibration_curve_of_single_labels_is_not_too_sure_of_high_scores():
    rng = np.random.default_rng(0)
    scores = rng.exponential(size=(4000, 8, 1))
    truth = Fusion([1.0], 0, False).probabilities(np.minimum(3 * scores, 4.5 + 0.75 * scores))
    targets = drawn_targets(truth, rng)
    straight = Fusion.fit(scores, targets, [1], multi_label=False)
    calibrated = straight.with_calibration_curve(scores, targets).probabilities(scores)
    assert np.abs(calibrated - truth).mean() < np.abs(straight.probabilities(scores) - truth).mean() / 2
    assert (calibrated.argmax(axis=1) == scores[..., 0].argmax(axis=1)).all()
    assert straight.with_calibration_curve(scores[:20], targets[:20]) == straight


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(0, 40))
def test_calibration_keeps_the_order_of_the_labels_whatever_the_answers(seed, rows):
    rng = np.random.default_rng(seed)
    calibrated = Fusion([3.0], -1.0, True).with_calibration_curve(
        rng.normal(size=(rows, 4, 1)), rng.random((rows, 4)) < 0.3
    )
    assert (np.diff(calibrated.probabilities(np.linspace(-2, 2, 30).reshape(1, -1, 1))) > 0).all()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.floats(0.5, 1))
def test_the_shortlist_reaches_its_target(seed, target):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([0.2] * 12, size=100)
    targets = drawn_targets(probabilities, rng)
    shortlist = Shortlist.fit(
        probabilities, targets, RecallSettings(target=target, max_candidates=12), multi_label=False
    )
    assert shortlist(probabilities)[targets].mean() >= target
    assert shortlist(probabilities).sum(axis=1).mean() < 12


def test_the_shortlist_keeps_to_its_bounds():
    probabilities = np.array([[0.97, 0.02, 0.01, 0.0], [0.22, 0.24, 0.26, 0.28]])
    assert Shortlist(0.1, 2, 3)(probabilities).astype(int).tolist() == [[1, 1, 0, 0], [0, 1, 1, 1]]


def test_the_threshold_is_half_the_best_f1():
    assert (
        fit_multi_label_threshold(np.array([[0.9, 0.8, 0.7, 0.1]]), np.array([[1, 0, 1, 0]], dtype=bool))
        == 0.4
    )
