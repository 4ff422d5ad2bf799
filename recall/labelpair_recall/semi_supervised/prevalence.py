"""Learning from the pool how common each label is.

Eight examples of every label say nothing about that, and recall would take all for equally common.
"""

from dataclasses import replace

import numpy as np

from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import Scorer
from labelpair_recall.training_set import TrainingSet

_FEWEST_GROUPS = 3
"""With fewer, holding one out costs the label so much that it would look common in any pool."""
_PRIOR_ROWS_A_LABEL = 2
_MOST_RATIO = 4.0


def prevalence_ratios(held_out: np.ndarray, pool: np.ndarray, training_set: TrainingSet) -> np.ndarray:
    """How many times as common each label is in the pool as among the labelled rows.

    Both sides are recall's probabilities, so its bias to a label cancels out. A small pool moves little.
    """
    usual, prior = held_out.mean(axis=0), _PRIOR_ROWS_A_LABEL * pool.shape[1]
    ratios = (pool.sum(axis=0) / np.maximum(usual, 1e-9) + prior) / (len(pool) + prior)
    groups = training_set.group_counts(training_set.labelled)
    return np.where(groups >= _FEWEST_GROUPS, ratios.clip(1 / _MOST_RATIO, _MOST_RATIO), 1)


def with_logit_adjustment(recall: Recall, ratios: np.ndarray) -> Recall:
    """Each label's odds are multiplied by its ratio, before the fusion's curve."""

    def shifted(scorer: Scorer, weights: list[float]) -> Scorer:
        return scorer.rescaled(np.ones(len(ratios)), np.log(ratios) / sum(weights))

    # With no student, the early exit reads the lexical scorer, and a shift would pass for confidence there.
    first = int(len(recall.scorers) > 1 and not recall.student)
    scorers = [shifted(each, recall.fusion.weights[first:]) for each in recall.scorers[first:]]
    student = recall.student and shifted(recall.student, recall.lexical_fusion.weights)
    return replace(recall, scorers=recall.scorers[:first] + scorers, student=student)
