"""Recall with no labelled row: from what the label table says, and from unlabelled texts if there are any.

Nothing can be held out, so the fusion is the usual one for such a model rather than a fitted one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import Scorer, TrainingSet
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.shortlist import Shortlist, answers
from paircore.records import Record
from paircore.settings.schema import Settings

_SHARES = (0.3, 0.5, 0.7, 0.9)
"""Of the texts that a label is guessed for, the part that each round learns from."""
_LEAST_PROBABILITY = 0.01


@dataclass(frozen=True)
class _Scale:
    weight: float
    lexical_even_at: float
    encoder_even_at: float
    """The scores at which a label judged by itself has an even probability."""

    def fusion(self, scorers: int, multi_label: bool) -> Fusion:
        # A name shares few n-grams with its texts, so the encoder has most of the say.
        shares = np.array([1.0] if scorers == 1 else [0.2, 0.8])
        even_at = shares @ [self.lexical_even_at, self.encoder_even_at][:scorers]
        return Fusion((self.weight * shares).tolist(), -self.weight * even_at * multi_label, multi_label)


_OF_NAMES = _Scale(25.0, 0.12, 0.2)
_OF_TEXTS = _Scale(12.0, 0.25, 0.3)


def zero_shot_recall(
    training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
) -> tuple[Recall, np.ndarray, np.ndarray]:
    """`encoded` has the lessons' features, and then the pool's.

    Also gives two pool × labels arrays: the guesses that were learnt from, and the probabilities behind them.
    """
    names, known = replace(training_set, multi_label=False), len(training_set.records)
    pseudo_labels = np.zeros((len(pool), training_set.targets.shape[1]), dtype=bool)
    probabilities = np.zeros(pseudo_labels.shape)

    def fit() -> list[tuple[Scorer, np.ndarray]]:
        rows = np.flatnonzero(pseudo_labels.any(axis=1))
        taught = names.with_pseudo_labels(
            [pool[row] for row in rows.tolist()], pseudo_labels[rows], settings.unlabeled.true_weight
        )
        fitted: list[tuple[Scorer, np.ndarray]] = [LexicalScorer.fit(taught, settings)]
        if encoded is not None:
            own = np.concatenate([encoded[:known], encoded[known + rows]])
            fitted.append(EncoderScorer.fit(taught, own, settings))
        return fitted

    fitted = fit()
    for share in _SHARES if pool else ():
        features = None if encoded is None else encoded[known:]
        scores = np.stack([scorer.score(pool, features) for scorer, _ in fitted], axis=-1)
        # A text that was learnt from would only repeat its guess.
        scores[pseudo_labels.any(axis=1)] = np.stack([held_out[known:] for _, held_out in fitted], axis=-1)
        probabilities = _OF_NAMES.fusion(len(fitted), multi_label=False).probabilities(scores)
        pseudo_labels = _surest(probabilities, share)
        fitted = fit()
    scale, multi_label = _OF_TEXTS if pseudo_labels.any() else _OF_NAMES, training_set.multi_label
    least = _LEAST_PROBABILITY if settings.recall.min_score is None else settings.recall.min_score
    recall = Recall(
        [scorer for scorer, _ in fitted],
        scale.fusion(len(fitted), multi_label),
        scale.fusion(1, multi_label),
        Shortlist(least, 0 if multi_label else 2, settings.recall.max_candidates),
        (settings.threshold or 0.5) if multi_label else None,
    )
    return recall, pseudo_labels, probabilities


def _surest(probabilities: np.ndarray, share: float) -> np.ndarray:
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
