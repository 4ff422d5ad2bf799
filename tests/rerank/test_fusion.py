import numpy as np
import pytest
from scipy.special import logit, softmax

from labelpair_recall.fusion import Fusion
from labelpair_rerank.fusion import RerankFusion, fit_rerank_fusion
from paircore.settings.schema import RerankSettings


def test_fusion_shares_out_the_candidates_probability_and_leaves_the_rest():
    rerank_fusion = RerankFusion(Fusion([1.0, 1.0], 0, False), True, Fusion([1.0], 0, True), None)
    probabilities = rerank_fusion.probabilities(
        np.array([[0.6, 0.3, 0.1]]), np.array([[True, True, False]]), np.log([[1, 4, 99]])
    )
    assert probabilities[0] == pytest.approx([0.3, 0.6, 0.1])


def test_only_candidates_within_the_margin_are_reranked():
    rerank_fusion = RerankFusion(
        Fusion([1.0, 1.0], 0, False), True, Fusion([1.0], 0, True), rerank_margin=1.0
    )
    recalled, shortlisted = np.array([[0.9, 0.06, 0.04], [0.5, 0.4, 0.1]]), np.ones((2, 3), dtype=bool)
    assert rerank_fusion.within_margin(recalled, shortlisted, None).astype(int).tolist() == [
        [0, 0, 0],
        [1, 1, 0],
    ]
    assert rerank_fusion.within_margin(recalled, shortlisted, 0.4).astype(int).tolist() == [
        [0, 0, 0],
        [1, 1, 0],
    ]


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_a_bias_to_common_labels_is_taken_off(threshold):
    rng, counts = np.random.default_rng(0), np.array([30, 20, 10, 3])
    known, hidden = rng.normal(size=(2, 3000, 4))
    targets = rng.multinomial(1, softmax(known + hidden, axis=1)).astype(bool)
    recalled, shortlisted = softmax(known, axis=1), rng.random(known.shape) < 0.8
    logits = hidden + 0.6 * np.log1p(counts)
    rerank_fusion = fit_rerank_fusion(
        recalled, shortlisted, logits, targets, counts, threshold, RerankSettings()
    )
    even = np.full((1, 4), 0.25)
    probabilities = rerank_fusion.probabilities(even, even > 0, 0.6 * np.log1p(counts)[None])[0]
    odds = np.log(probabilities) if threshold is None else logit(probabilities)
    slope = np.polyfit(np.log1p(counts), odds, 1)[0] / rerank_fusion.fusion.weights[1]
    assert slope == pytest.approx(0, abs=0.03)


def test_where_each_label_is_judged_by_itself_only_a_rare_one_with_rows_is_adjusted():
    rng, counts = np.random.default_rng(0), np.array([60, 30, 3, 0])
    recalled, hidden = rng.random((3000, 4)), rng.normal(size=(3000, 4))
    targets, logits = (rng.random(recalled.shape) < recalled) & (counts > 0), hidden + 0.6 * np.log1p(counts)
    adjustment = fit_rerank_fusion(
        recalled, recalled > 0.1, logits, targets, counts, 0.5, RerankSettings()
    ).logit_adjustment
    assert adjustment == pytest.approx([0, 0, -1.4, 0], abs=0.1)
