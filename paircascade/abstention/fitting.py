"""The lowest abstention thresholds at which held-out rows' answers have a target precision."""

from dataclasses import replace
from math import inf

import numpy as np

from labelpair_recall.shortlist import answers
from paircascade.abstention.decisions import Parents, decide
from paircascade.abstention.thresholds import NEARLY_EVEN, AbstentionThresholds, Support, confidence

_OOD_FALSE_POSITIVE_RATE = 0.01
"""The share of held-out rows that count as out of distribution, though each of them has a label."""
_PARENT_THRESHOLDS_TRIED = 20


def ood_threshold(ood_score: np.ndarray) -> float:
    """The score below which a text is out of distribution, from those of held-out rows."""
    known = ood_score[np.isfinite(ood_score)]
    return float(np.quantile(known, _OOD_FALSE_POSITIVE_RATE)) if len(known) else -inf


def fit_abstention_thresholds(
    probabilities: np.ndarray,
    ood_score: np.ndarray,
    truths: np.ndarray,
    threshold: float | None,
    parents: Parents | None,
    base: AbstentionThresholds,
    target: float,
) -> AbstentionThresholds:
    """The thresholds for labels, empty answers and parents at which held-out rows have `target` precision.

    `threshold` is the model's multi-label threshold, and `base` has the out-of-distribution thresholds.
    No target moves either.
    """
    answered, in_distribution = answers(probabilities, threshold), ood_score >= base.ood
    confidences, given = confidence(probabilities, answered), answered.sum(axis=1)
    right = np.where(given, (answered & truths).sum(axis=1), ~truths.any(axis=1))
    (label_threshold, highest), (empty_threshold, _) = (
        lowest_threshold(confidences[rows], right[rows], np.maximum(given[rows], 1), target)
        for rows in (in_distribution & (given > 0), in_distribution & (given == 0))
    )
    support = Support(target, len(probabilities), None, 0.0, highest, int((~truths.any(axis=0)).sum()))
    tried = np.linspace(max(target, NEARLY_EVEN), 1, _PARENT_THRESHOLDS_TRIED * bool(parents), endpoint=False)
    for parent_threshold in (*tried.tolist(), inf):
        thresholds = replace(
            base, labels=label_threshold, empty=empty_threshold, parents=parent_threshold, support=support
        )
        decision = decide(probabilities, ood_score, threshold, parents, thresholds)
        of_parents = parents.over(truths)[decision.parents] if parents else np.zeros(0, dtype=bool)
        outcomes = np.concatenate([truths[decision.labels], of_parents])
        # Parents must be right often enough by themselves, and not just thanks to the labels beside them.
        if of_parents.sum() >= target * len(of_parents) and outcomes.sum() / (len(outcomes) + 1) >= target:
            break
    precision = float(outcomes.mean()) if len(outcomes) else None
    coverage = float((~decision.review).sum() / max(len(probabilities), 1))
    return replace(thresholds, support=replace(support, precision=precision, coverage=coverage))


def lowest_threshold(
    confidences: np.ndarray, right: np.ndarray, given: np.ndarray, target: float
) -> tuple[float, float]:
    """The lowest threshold whose answers reach the target precision, and the highest precision of any.

    `given` is how many answers each row has, and `right` how many of those are right.
    """
    order = np.argsort(-confidences)
    # As if the next answer were wrong, so that a few lucky rows support no high target.
    confidences, precisions = confidences[order], right[order].cumsum() / (given[order].cumsum() + 1)
    precisions[:-1][confidences[:-1] == confidences[1:]] = 0  # A threshold can't part a tie.
    enough, highest = np.flatnonzero(precisions >= target), float(precisions.max(initial=0))
    if not len(enough):
        return inf, highest
    lowest = float(confidences[enough[-1]])
    # Where all the rows pass, new ones need no more confidence than the target itself.
    return min(lowest, target) if enough[-1] == len(confidences) - 1 else lowest, highest
