"""Learning from the pool how common each label is.

Eight examples of every label say nothing about that, and recall would take all for equally common.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import TrainingSet
from labelpair_recall.scorers.student import Student

_FEWEST_GROUPS = 3
"""With fewer, holding one out costs the label so much that it would look common in any pool."""
_DOUBTING_ROWS_A_LABEL = 2
_MOST_RATIO = 4.0


def prevalence_ratios(held_out: np.ndarray, pool: np.ndarray, training_set: TrainingSet) -> np.ndarray:
    """How many times as common each label is in the pool as among the labelled rows.

    Both sides are recall's probabilities, so its bias to a label cancels out. A small pool moves little.
    """
    usual, doubt = held_out.mean(axis=0), _DOUBTING_ROWS_A_LABEL * pool.shape[1]
    ratios = (pool.sum(axis=0) / np.maximum(usual, 1e-9) + doubt) / (len(pool) + doubt)
    own = slice(training_set.labelled)
    groups = np.array(
        [len(np.unique(training_set.groups[own][carries])) for carries in training_set.targets[own].T]
    )
    return np.where(groups >= _FEWEST_GROUPS, ratios.clip(1 / _MOST_RATIO, _MOST_RATIO), 1)


def with_logit_adjustment(recall: Recall, ratios: np.ndarray) -> Recall:
    """Each label's odds are multiplied by its ratio, before the fusion's curve."""

    def shifted(scorer: Any, fusion: Fusion) -> Any:
        return replace(scorer, bias=scorer.bias + np.log(ratios) / sum(fusion.weights))

    if isinstance(student := recall.student, Student):
        student = replace(student, lexical=shifted(student.lexical, recall.lexical_fusion))
    return replace(recall, scorers=[shifted(each, recall.fusion) for each in recall.scorers], student=student)
