"""The lowest abstention thresholds at which held-out rows show that the answers have a target precision."""

from dataclasses import replace
from math import inf

import numpy as np

from labelpair_recall.shortlist import answers
from paircascade.abstention.bounds import HeldOutAnswers, ThresholdSearch
from paircascade.abstention.decisions import Parents, decide
from paircascade.abstention.thresholds import NEARLY_EVEN, AbstentionThresholds, Support, confidence

_OOD_FALSE_POSITIVE_RATE = 0.01
"""The share of held-out rows that count as out of distribution, though each of them has a label."""


def ood_threshold(ood_score: np.ndarray) -> float:
    """The score below which a text is out of distribution, from those of held-out rows."""
    known = ood_score[np.isfinite(ood_score)]
    return float(np.quantile(known, _OOD_FALSE_POSITIVE_RATE)) if len(known) else -inf


def fit_abstention_thresholds(
    probabilities: np.ndarray,
    ood_score: np.ndarray,
    truths: np.ndarray,
    groups: np.ndarray,
    threshold: float | None,
    parents: Parents | None,
    base: AbstentionThresholds,
    target: float,
) -> AbstentionThresholds:
    """The thresholds for labels, empty answers and parents. Each kind reaches `target` by itself.

    `threshold` is the model's multi-label threshold, and `base` has the out-of-distribution thresholds.
    No target moves either.
    """
    answered, in_distribution = answers(probabilities, threshold), ood_score >= base.ood
    given, eligible = answered.sum(axis=1), in_distribution & ~base.is_unchecked(answered)
    right = np.where(given, (answered & truths).sum(axis=1), ~truths.any(axis=1))
    rows = HeldOutAnswers(confidence(probabilities, answered), right, np.maximum(given, 1), groups)
    labels, empty = (ThresholdSearch(rows.where(eligible & kind)) for kind in (given > 0, given == 0))
    support = Support(target, len(probabilities))
    thresholds = replace(
        base, labels=labels.lowest(target), empty=empty.lowest(target), parents=inf, support=support
    )

    def answers_at(tried: AbstentionThresholds) -> tuple[HeldOutAnswers, HeldOutAnswers, np.ndarray]:
        """Those that are labels, those that are parents, and a mask of the rows that are declined."""
        decision = decide(probabilities, ood_score, threshold, parents, tried)
        above = parents.over(truths) if parents else decision.parents
        own, theirs = (
            HeldOutAnswers(confidence(scores, mask), (mask & true).sum(axis=1), mask.sum(axis=1), groups)
            for scores, mask, true in (
                (probabilities, decision.labels, truths),
                (decision.parent_probabilities, decision.parents, above),
            )
        )
        return own.where(own.given > 0), theirs.where(theirs.given > 0), decision.review

    if parents:
        least = max(target, NEARLY_EVEN)
        offered = answers_at(replace(thresholds, parents=least))[1]
        thresholds = replace(thresholds, parents=max(ThresholdSearch(offered).lowest(target), least))
    own, theirs, declined = answers_at(thresholds)
    if len((both := HeldOutAnswers.joined(own, theirs)).given):
        support = replace(support, precision=both.estimate()[0], interval=both.interval())
    else:
        support = replace(support, highest=labels.highest_target(target))
    return replace(
        thresholds, support=replace(support, coverage=float((~declined).sum() / max(len(rows.given), 1)))
    )
