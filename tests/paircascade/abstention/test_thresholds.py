import numpy as np
import pytest

from paircascade.abstention.decisions import Parents, decide
from paircascade.abstention.fitting import fit_abstention_thresholds
from paircascade.abstention.thresholds import AbstentionThresholds, Support
from paircore.labels import Label, LabelSet

LEAVES = [Label("a", parent="P"), Label("b", parent="P"), Label("c", parent="Q"), Label("d", parent="R")]
TREE = LabelSet(LEAVES, [Label("P", parent="T"), Label("Q", parent="T"), Label("R"), Label("T")])
AIMED = Support(0.9, 100)


def answer(probabilities, thresholds, threshold=None, ood_score=0.0):
    parents = Parents(TREE)
    decision = decide(np.array([probabilities]), np.array([ood_score]), threshold, parents, thresholds)
    given = zip([*TREE.ids, *parents.ids], [*decision.labels[0], *decision.parents[0]], strict=True)
    return {label for label, is_given in given if is_given}, bool(decision.review[0])


def drawn(rng, rows, multi_label, overconfidence=1.0):
    """Probabilities, and truths that follow them only as far as they are not overconfident."""
    logits = rng.normal(size=(rows, 4)) * 2
    if multi_label:
        return 1 / (1 + np.exp(overconfidence * (1 - logits))), logits - 1 > rng.logistic(size=logits.shape)
    odds = np.exp(logits * overconfidence)
    true = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return odds / odds.sum(axis=1, keepdims=True), np.eye(4, dtype=bool)[true]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("threshold", [None, 0.4])
def test_new_rows_get_the_precision_even_from_overconfident_scores(seed, threshold):
    rng, target, parents = (
        np.random.default_rng(seed),
        [0.75, 0.85][seed % 2],
        Parents(TREE) if seed > 3 else None,
    )
    (probabilities, truths), (new, new_truths) = (drawn(rng, 4000, bool(threshold), 1.4) for _ in range(2))
    thresholds = fit_abstention_thresholds(
        probabilities,
        np.zeros(4000),
        truths,
        np.arange(4000),
        threshold,
        parents,
        AbstentionThresholds(),
        target,
    )
    decision = decide(new, np.zeros(4000), threshold, parents, thresholds)
    assert new_truths[decision.labels].mean() >= target - 0.025
    assert 1 - decision.review.mean() == pytest.approx(thresholds.support.coverage, abs=0.035)
    assert not (decision.labels[decision.review].any() or decision.parents[decision.review].any())
    if parents:
        right = parents.over(new_truths)[decision.parents]
        assert right.sum() >= (target - 0.06) * len(right)
    else:  # And no more is declined than must be.
        assert new_truths[decision.labels].mean() <= target + 0.08


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ([0.9, 0.05, 0.03, 0.02], ({"a"}, False)),
        ([0.7, 0.25, 0.03, 0.02], ({"a"}, True)),
        ([0.5, 0.45, 0.03, 0.02], ({"P"}, False)),
        ([0.3, 0.2, 0.45, 0.05], ({"T"}, False)),
        ([0.3, 0.2, 0.1, 0.4], ({"d"}, True)),
    ],
)
def test_a_text_gets_the_deepest_parent_that_it_is_sure_of(probabilities, expected):
    assert answer(probabilities, AbstentionThresholds()) == expected


def test_a_precision_leaves_more_to_parents_and_withholds_the_rest():
    thresholds = AbstentionThresholds(labels=0.85, parents=0.9, ood=-1, support=AIMED)
    assert answer([0.7, 0.25, 0.03, 0.02], thresholds) == ({"P"}, False)
    assert answer([0.7, 0.1, 0.05, 0.15], thresholds) == (set(), True)
    assert answer([0.99, 0.01, 0, 0], thresholds, ood_score=-2) == (set(), True)


def test_several_labels_yield_to_parents_each_by_itself():
    assert answer([0.58, 0.58, 0.0, 0.95], AbstentionThresholds(), threshold=0.4) == ({"P", "d"}, False)
    assert answer([0.95, 0.58, 0.0, 0.0], AbstentionThresholds(labels=0.7), threshold=0.4) == (
        {"a", "b"},
        False,
    )


def test_no_label_is_an_answer_only_where_held_out_rows_had_none():
    probabilities = np.repeat([[0.95, 0, 0, 0], [0.05, 0, 0, 0]], 50, axis=0)
    for truths, review in ((probabilities > 0.5, False), (probabilities > 0, True)):
        thresholds = fit_abstention_thresholds(
            probabilities, np.zeros(100), truths, np.arange(100), 0.4, None, AbstentionThresholds(), 0.9
        )
        assert decide(probabilities[49:51], np.zeros(2), 0.4, None, thresholds).review.tolist() == [
            False,
            review,
        ]
