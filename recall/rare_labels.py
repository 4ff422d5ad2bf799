"""Letting a rare label be an answer where each label is judged by itself.

A scorer shrinks the scores of a label with few examples towards 0. They may rank its texts well, and still
never reach the threshold that all labels share.
"""

from dataclasses import replace

import numpy as np

from paircore.settings import Settings
from recall.lifting import Lift
from recall.model import Recall, assemble_recall
from recall.scorer import Lessons

_LEAST_EXAMPLES = 3
"""Added to each count, so that the noise of a single example is not stretched without bound."""


def rare_lift(lessons: Lessons, scorers: int, boost: float) -> Lift:
    """The commonest label stays as it is, and so does one that has only words."""
    gains = 1 + boost / (lessons.targets.sum(axis=0) + _LEAST_EXAMPLES)
    gains /= gains.min()
    if lessons.bare is not None:
        gains[lessons.bare] = 1
    return Lift(np.outer(gains, np.ones(scorers)), np.zeros((len(gains), scorers)))


def with_lift(
    recall: Recall, lift: Lift, held_out: np.ndarray, lessons: Lessons, settings: Settings
) -> Recall:
    """The fusion, the threshold and the shortlist are fitted again. A student stays as it is."""
    scorers = [lift.built_into(each, at) for at, each in enumerate(recall.scorers)]
    lifted = assemble_recall(scorers, lift(held_out), lessons, settings)
    if recall.student:
        return replace(lifted, student=recall.student, lexical_fusion=recall.lexical_fusion)
    return lifted
