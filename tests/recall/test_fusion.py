import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.settings import RecallSettings
from recall.choosing import Shortlist, fit_threshold
from recall.fusion import Fusion


def drawn_targets(chances, rng):
    return rng.multinomial(1, chances).astype(bool)


def test_it_recovers_the_weights_behind_single_labels():
    rng = np.random.default_rng(0)
    evidence = rng.normal(size=(3000, 5, 3))
    targets = drawn_targets(Fusion([2.0, 0.5, 0.0], 0, False).chances(evidence), rng)
    assert Fusion.fit(evidence, targets, [1, 1, 1], multi_label=False).weights == pytest.approx(
        [2, 0.5, 0], abs=0.1
    )


def test_it_recovers_the_weight_and_bias_behind_several_labels():
    rng = np.random.default_rng(0)
    evidence = rng.normal(size=(3000, 5, 1))
    targets = rng.random((3000, 5)) < Fusion([3.0], -2.0, True).chances(evidence)
    fusion = Fusion.fit(evidence, targets, [1], multi_label=True)
    assert [*fusion.weights, fusion.bias] == pytest.approx([3, -2], abs=0.15)


def test_a_bent_fusion_follows_odds_that_flatten_out():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(20_000, 5, 1))
    truth = 1 / (1 + np.exp(-np.minimum(4 * margins[..., 0], margins[..., 0])))
    targets = rng.random(truth.shape) < truth
    straight = Fusion.fit(margins, targets, [1], multi_label=True)
    bent = straight.bent_to(margins, targets)
    assert np.abs(bent.chances(margins) - truth).mean() < np.abs(straight.chances(margins) - truth).mean() / 2


def test_a_bent_fusion_of_single_labels_is_no_longer_too_sure_of_strong_evidence():
    rng = np.random.default_rng(0)
    evidence = rng.exponential(size=(4000, 8, 1))
    truth = Fusion([1.0], 0, False).chances(np.minimum(3 * evidence, 4.5 + 0.75 * evidence))
    targets = drawn_targets(truth, rng)
    straight = Fusion.fit(evidence, targets, [1], multi_label=False)
    bent = straight.bent_to(evidence, targets).chances(evidence)
    assert np.abs(bent - truth).mean() < np.abs(straight.chances(evidence) - truth).mean() / 2
    assert (bent.argmax(axis=1) == evidence[..., 0].argmax(axis=1)).all()
    assert straight.bent_to(evidence[:20], targets[:20]) == straight


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.integers(0, 40))
def test_bending_keeps_the_order_of_the_labels_whatever_the_answers(seed, rows):
    rng = np.random.default_rng(seed)
    bent = Fusion([3.0], -1.0, True).bent_to(rng.normal(size=(rows, 4, 1)), rng.random((rows, 4)) < 0.3)
    assert (np.diff(bent.chances(np.linspace(-2, 2, 30).reshape(1, -1, 1))) > 0).all()


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.floats(0.5, 1))
def test_the_shortlist_reaches_its_target(seed, target):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.2] * 12, size=100)
    targets = drawn_targets(chances, rng)
    shortlist = Shortlist.fit(
        chances, targets, RecallSettings(target=target, max_candidates=12), multi_label=False
    )
    assert shortlist(chances)[targets].mean() >= target
    assert shortlist(chances).sum(axis=1).mean() < 12


def test_the_shortlist_keeps_to_its_bounds():
    chances = np.array([[0.97, 0.02, 0.01, 0.0], [0.22, 0.24, 0.26, 0.28]])
    assert Shortlist(0.1, 2, 3)(chances).astype(int).tolist() == [[1, 1, 0, 0], [0, 1, 1, 1]]


def test_the_threshold_is_half_the_best_f1():
    assert fit_threshold(np.array([[0.9, 0.8, 0.7, 0.1]]), np.array([[1, 0, 1, 0]], dtype=bool)) == 0.4
