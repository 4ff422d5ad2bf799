"""Rescaling the scores of zero-shot and rare labels, which a scorer shrinks towards 0.

One name teaches a scorer far less than a few texts do, so a zero-shot label's scores are stretched, as far as
the other labels' held-out rows allow. Where each label is judged by itself, a rare one may rank its texts
well and still never reach the threshold that all labels share. A rule needs no examples, so it is
stretched only to make up for the scorers that do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall, assemble_recall
from labelpair_recall.scorers.base import Scorer
from labelpair_recall.scorers.rules import WEAKEST_MATCH, RuleScorer
from labelpair_recall.shortlist import answers
from labelpair_recall.training_set import TrainingSet
from paircore.settings.schema import Settings

_LEAST_GAIN, _MOST_GAIN = 4.0, 8.0
_FEWEST_SCORES = 30
_MOST_LOST = 0.03
_STEPS = np.linspace(1, 0, 11)
_MOST_CELLS = 1_000_000
_LEAST_EXAMPLES = 3
"""Added to each count, so that the noise of a single example is not stretched without bound."""
_TAKEN_OVER = 0.6
"""How much of the other scorers' weight goes to the rule of a label that they have no example of."""


@dataclass(frozen=True)
class Rescaling:
    """A gain and a shift for each label's score from each scorer."""

    gains: np.ndarray
    shifts: np.ndarray
    """Both are labels × scorers."""

    @classmethod
    def fit(
        cls,
        scores: np.ndarray,
        targets: np.ndarray,
        zero_shot: np.ndarray,
        fusion: Fusion,
        threshold: float | None,
        scorers: np.ndarray | bool = True,
    ) -> "Rescaling":
        """From held-out rows. `zero_shot` masks the labels with no examples, and `scorers` those to stretch.

        Hundreds of them would take too many of the other labels' texts by chance, so then the gain is less.
        """
        step = -(-targets.size // _MOST_CELLS)
        scores, targets = scores[::step], targets[::step]
        # A label with no rival that has rows takes all that the texts have in common for its own.
        gain = np.full(scores.shape[-1], _MOST_GAIN if (~zero_shot).sum() == 1 else _LEAST_GAIN)
        shift = np.zeros(scores.shape[1:])
        own, usual = scores[:, zero_shot], scores[~targets & ~zero_shot]
        if min(len(usual), own[..., 0].size) >= _FEWEST_SCORES:
            # On texts that lack it, such a label should score about as any other does.
            parity = usual.std(axis=0) / np.maximum(own.std(axis=(0, 1)), 1e-9)
            gain = np.clip(parity, _LEAST_GAIN, _MOST_GAIN)
            shift += usual.mean(axis=0) - gain * own.mean(axis=(0, 1))

        def f1(rescaled: np.ndarray) -> float:
            answered = answers(fusion.probabilities(rescaled), threshold)
            return 2 * (answered & targets).sum() / max(answered.sum() + targets.sum(), 1)

        stretched = zero_shot[:, None] & scorers
        least = (1 - _MOST_LOST) * f1(scores)
        rescalings = (cls(1 + part * stretched * (gain - 1), part * stretched * shift) for part in _STEPS)
        return next(rescaling for rescaling in rescalings if f1(rescaling(scores)) >= least)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return scores * self.gains + self.shifts

    def applied_to(self, scorer: Scorer, index: int) -> Scorer:
        """`index` is the scorer's own among the scorers."""
        return scorer.rescaled(self.gains[:, index], self.shifts[:, index])


def zero_shot_rescaling(
    recall: Recall, scores: np.ndarray, targets: np.ndarray, zero_shot: np.ndarray
) -> Rescaling:
    """From held-out rows, for the labels in the mask. One with a rule or codes goes by those."""
    is_rules, fusion = _is_rules(recall.scorers), recall.fusion
    if not is_rules.any():
        return Rescaling.fit(scores, targets, zero_shot, fusion, recall.threshold)
    rules = next(each for each in recall.scorers if isinstance(each, RuleScorer))
    weights, matcher = np.array(fusion.weights), rules.matcher
    by_matches = zero_shot & (matcher.can_match | [label.is_none_fits for label in rules.labels])
    by_words = zero_shot & ~(by_matches & (matcher.has_rule | ~matcher.has_keywords))
    rescaling = Rescaling(np.ones(scores.shape[1:]), np.zeros(scores.shape[1:]))
    if by_words.any():
        rescaling = Rescaling.fit(scores, targets, by_words, fusion, recall.threshold, ~is_rules)
    gains = np.full(len(zero_shot), 1 + _TAKEN_OVER * weights[~is_rules].sum() / weights[is_rules].sum())
    if fusion.multi_label and targets.any():
        # The weakest match scores like a usual true label, if trusted as far as the other labels' matches.
        sums = rescaling(scores) @ weights
        gaps = np.median(sums[targets]) - np.median(rescaling(scores) @ (weights * ~is_rules), axis=0)
        gains = (gaps / (weights[is_rules].sum() * WEAKEST_MATCH * rules.trust)).clip(min=1)
    rescaling.gains[by_matches, is_rules.argmax()] = gains[by_matches]
    return rescaling


def rare_label_rescaling(training_set: TrainingSet, scorers: Sequence[Scorer], boost: float) -> Rescaling:
    """The commonest label stays as it is, and so does one that has only words."""
    gains = 1 + boost / (training_set.targets.sum(axis=0) + _LEAST_EXAMPLES)
    gains /= gains.min()
    if training_set.zero_shot is not None:
        gains[training_set.zero_shot] = 1
    return Rescaling(np.where(_is_rules(scorers), 1, gains[:, None]), np.zeros((len(gains), len(scorers))))


def with_rescaling(
    recall: Recall, rescaling: Rescaling, held_out: np.ndarray, training_set: TrainingSet, settings: Settings
) -> Recall:
    """The fusion, the threshold and the shortlist are fitted again. A student stays as it is."""
    scorers = [rescaling.applied_to(each, at) for at, each in enumerate(recall.scorers)]
    rescaled = assemble_recall(scorers, rescaling(held_out), training_set, settings)
    if recall.student:
        return replace(rescaled, student=recall.student, lexical_fusion=recall.lexical_fusion)
    return rescaled


def _is_rules(scorers: Sequence[Scorer]) -> np.ndarray:
    return np.array([isinstance(each, RuleScorer) for each in scorers])
