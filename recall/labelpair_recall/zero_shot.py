"""Recall with no labelled row: from what the label table says, and from unlabelled texts if there are any.

Nothing can be held out, so the fusion comes from each scorer's `zero_shot_prior`, and thresholds are fixed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import TrainableScorer, rows_of
from labelpair_recall.scorers.registry import applicable_scorers
from labelpair_recall.shortlist import Shortlist, answers
from labelpair_recall.training_set import TrainingSet
from paircore.records import Record
from paircore.settings.schema import Settings

_SHARES = (0.3, 0.5, 0.7, 0.9)
"""Of the texts that have a label as their pseudo-label, the part that each round learns from."""
_LEAST_PROBABILITY = 0.01
_TOTAL_WEIGHT_OF_NAMES, _TOTAL_WEIGHT_OF_TEXTS = 25.0, 12.0


def zero_shot_recall(
    training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
) -> tuple[Recall, np.ndarray, np.ndarray]:
    """`encoded` has the training set's features, and then the pool's.

    Also gives two pool × labels arrays: the pseudo-labels that were learnt from, and their probabilities.
    """
    names, known = replace(training_set, multi_label=False), len(training_set.records)
    pseudo_labels = np.zeros((len(pool), training_set.targets.shape[1]), dtype=bool)
    probabilities = np.zeros(pseudo_labels.shape)
    classes = applicable_scorers(training_set, encoded, settings)

    def fit() -> list[tuple[TrainableScorer, np.ndarray]]:
        rows = np.flatnonzero(pseudo_labels.any(axis=1))
        with_pool = names.with_pseudo_labels(
            [pool[row] for row in rows.tolist()], pseudo_labels[rows], settings.unlabeled.true_weight
        )
        features = rows_of(encoded, np.r_[:known, known + rows])
        return [each.cross_fit(with_pool, features, settings) for each in classes]

    fitted = fit()
    for share in _SHARES if pool else ():
        features = rows_of(encoded, slice(known, None))
        scores = np.stack([scorer.score(pool, features) for scorer, _ in fitted], axis=-1)
        # A text that was learnt from would only repeat its pseudo-label.
        scores[pseudo_labels.any(axis=1)] = np.stack([held_out[known:] for _, held_out in fitted], axis=-1)
        probabilities = _prior_fusion(classes, of_texts=False, multi_label=False).probabilities(scores)
        pseudo_labels = _most_confident(probabilities, share)
        fitted = fit()
    of_texts, multi_label = bool(pseudo_labels.any()), training_set.multi_label
    least = _LEAST_PROBABILITY if settings.recall.min_score is None else settings.recall.min_score
    recall = Recall(
        [scorer for scorer, _ in fitted],
        _prior_fusion(classes, of_texts, multi_label),
        _prior_fusion(classes[:1], of_texts, multi_label),
        Shortlist(least, 0 if multi_label else 2, settings.recall.max_candidates),
        (settings.threshold or 0.5) if multi_label else None,
    )
    return recall, pseudo_labels, probabilities


def _prior_fusion(classes: Sequence[type[TrainableScorer]], of_texts: bool, multi_label: bool) -> Fusion:
    weights, names_midpoints, texts_midpoints = np.array([each.zero_shot_prior for each in classes]).T
    total, shares = _TOTAL_WEIGHT_OF_TEXTS if of_texts else _TOTAL_WEIGHT_OF_NAMES, weights / weights.sum()
    midpoint = shares @ (texts_midpoints if of_texts else names_midpoints).tolist()
    return Fusion((total * shares).tolist(), -total * midpoint * multi_label, multi_label)


def _most_confident(probabilities: np.ndarray, share: float) -> np.ndarray:
    """A mask of each label's likeliest texts."""
    # A vague name draws texts from all around, and would draw more with every round.
    evened = probabilities / probabilities.sum(axis=0)
    evened /= evened.sum(axis=1, keepdims=True)
    best = answers(evened, None) & (np.ptp(probabilities, axis=1, keepdims=True) > 0)
    pseudo_labels = np.zeros_like(best)
    for column in range(best.shape[1]):
        rows = np.flatnonzero(best[:, column])
        rows = rows[np.argsort(-evened[rows, column], kind="stable")]
        pseudo_labels[rows[: int(np.ceil(share * len(rows)))], column] = True
    return pseudo_labels
