"""The lowest bars at which held-out rows' answers have a target precision."""

from dataclasses import replace
from math import inf

import numpy as np

from labelpair_recall.shortlist import answers
from paircascade.abstention.decisions import Parents, decide
from paircascade.abstention.thresholds import NEARLY_EVEN, AbstentionThresholds, Support, confidence

_SHARE_TAKEN_FOR_NO_FIT = 0.01
"""Of the held-out rows, though each of them fits a label. It is the price of declining texts that don't."""
_PARENT_THRESHOLDS_TRIED = 20


def ood_threshold(fit: np.ndarray) -> float:
    known = fit[np.isfinite(fit)]
    return float(np.quantile(known, _SHARE_TAKEN_FOR_NO_FIT)) if len(known) else -inf


def fit_thresholds(
    probabilities: np.ndarray,
    fit: np.ndarray,
    truths: np.ndarray,
    threshold: float | None,
    parents: Parents | None,
    floors: AbstentionThresholds,
    target: float,
) -> AbstentionThresholds:
    """`floors` has the bars for the fit, which no target moves."""
    answered, fits = answers(probabilities, threshold), fit >= floors.fit
    sure, given = confidence(probabilities, answered), answered.sum(axis=1)
    right = np.where(given, (answered & truths).sum(axis=1), ~truths.any(axis=1))
    (label_threshold, highest), (empty_threshold, _) = (
        lowest_threshold(sure[rows], right[rows], np.maximum(given[rows], 1), target)
        for rows in (fits & (given > 0), fits & (given == 0))
    )
    support = Support(target, len(probabilities), None, 0.0, highest, int((~truths.any(axis=0)).sum()))
    tried = np.linspace(max(target, NEARLY_EVEN), 1, _PARENT_THRESHOLDS_TRIED * bool(parents), endpoint=False)
    for parent_threshold in (*tried.tolist(), inf):
        thresholds = replace(
            floors, labels=label_threshold, empty=empty_threshold, parents=parent_threshold, support=support
        )
        decision = decide(probabilities, fit, threshold, parents, thresholds)
        of_parents = parents.over(truths)[decision.parents] if parents else np.zeros(0, dtype=bool)
        outcomes = np.concatenate([truths[decision.labels], of_parents])
        # Parents must be right often enough by themselves, and not just thanks to the labels beside them.
        if of_parents.sum() >= target * len(of_parents) and outcomes.sum() / (len(outcomes) + 1) >= target:
            break
    precision = float(outcomes.mean()) if len(outcomes) else None
    coverage = float((~decision.review).sum() / max(len(probabilities), 1))
    return replace(thresholds, support=replace(support, precision=precision, coverage=coverage))


def lowest_threshold(
    sure: np.ndarray, right: np.ndarray, given: np.ndarray, target: float
) -> tuple[float, float]:
    """The lowest sureness from which up the answers support the target, and the most that any support.

    `given` is how many answers each row has, and `right` how many of those are right.
    """
    order = np.argsort(-sure)
    # As if the next answer were wrong, so that a few lucky rows support no high target.
    sure, precisions = sure[order], right[order].cumsum() / (given[order].cumsum() + 1)
    precisions[:-1][sure[:-1] == sure[1:]] = 0  # A bar can't part rows that are equally sure.
    enough, highest = np.flatnonzero(precisions >= target), float(precisions.max(initial=0))
    if not len(enough):
        return inf, highest
    lowest = float(sure[enough[-1]])
    # Where all the rows pass, new ones need be no surer than the target itself.
    return min(lowest, target) if enough[-1] == len(sure) - 1 else lowest, highest
