"""Recall with no labelled row: from what the label table says, and from unlabelled texts if there are any.

Nothing can be held out, so the fusion comes from each scorer's `zero_shot_prior`, and thresholds are fixed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.rescaling import Rescaling
from labelpair_recall.scorers.base import Scorer, TrainableScorer, ZeroShotPrior, rows_of
from labelpair_recall.scorers.registry import applicable_scorers, stack_scores
from labelpair_recall.scorers.rules import NEUTRAL, RuleScorer
from labelpair_recall.shortlist import Shortlist, answers
from labelpair_recall.training_set import TrainingSet
from paircore.records import Record
from paircore.settings.schema import Settings

_SHARES = (0.3, 0.5, 0.7, 0.9)
"""Of the texts that have a label as their pseudo-label, the part that each round learns from."""
_LEAST_PROBABILITY = 0.01
_TOTAL_WEIGHT_OF_NAMES, _TOTAL_WEIGHT_OF_TEXTS = 25.0, 12.0
_USUAL_LABELS = 20
_MANY_LABELS = 64
"""The fewer labels compete, the larger their scores. Below this, the weights shrink to keep them modest."""
_CLEAR_LEAD, _CURVE = 1.4, [-50.0, -4.0, -2.0, 0.0, 0.8, 20.0]
"""Past a lead of 1.4 × ln(labels), log odds rise at 0.4 of the rate, as fitted calibration curves do."""
_LEAST_COVERAGE = 0.5
"""If the rules match less of a pool, most of the other rows have a label that they miss."""
_MULTI_LABEL_RULE_WEIGHT = 14.0
_BESIDE_A_RULE = 0.25
"""How much of its weight another scorer keeps, for a label that has a rule, in a multi-label model."""

_Priors = Mapping[type[TrainableScorer], ZeroShotPrior]


class ZeroShotFit(NamedTuple):
    """A recall from no labelled row, and what it made of the pool. Each array starts pool × labels."""

    recall: Recall
    pseudo_labels: np.ndarray
    """Those that were learnt from."""
    probabilities: np.ndarray
    """By which they were chosen."""
    pool_scores: np.ndarray
    """From each scorer, as if it had not learnt from the row's group."""


def zero_shot_recall(
    training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
) -> ZeroShotFit:
    """`encoded` has the training set's features, and then the pool's."""
    names, known = replace(training_set, multi_label=False), len(training_set.records)
    multi_label, labels = training_set.multi_label, training_set.targets.shape[1]
    pseudo_labels, probabilities = np.zeros((len(pool), labels), dtype=bool), np.zeros((len(pool), labels))
    whole = names.with_pseudo_labels(pool, pseudo_labels, settings.unlabeled.true_weight)
    classes = applicable_scorers(whole, encoded, settings)
    rules, allowed = _rules(training_set, pool) if RuleScorer in classes else (None, ~pseudo_labels)
    priors = {each: each.prior_for(training_set, settings) for each in classes}
    rule_scores = rules.score(pool) if rules else np.zeros(0)

    def fit() -> tuple[list[Scorer], np.ndarray]:
        learnt = pseudo_labels.any(axis=1)
        rows = np.r_[:known, known + np.flatnonzero(learnt)]
        seen = replace(whole, targets=np.concatenate([names.targets, pseudo_labels])).subset(rows)
        scorers: list[Scorer] = []
        scores = []
        for each in classes:
            if rules and each is RuleScorer:
                scorers.append(rules)
                scores.append(rule_scores)
                continue
            scorer, held_out = each.cross_fit(seen, rows_of(encoded, rows), settings)
            own = scorer.score(pool, rows_of(encoded, slice(known, None))) if pool else probabilities
            # A text that was learnt from would only repeat its pseudo-label.
            own[learnt] = held_out[known:]
            scorers.append(scorer)
            scores.append(own)
        return scorers, stack_scores(scores)

    scorers, scores = fit()
    # A round gives each text a label. Where it may have none, only a match with that label keeps this right.
    is_safe = not multi_label or (rules and rules.matcher.can_match.all())
    for share in _SHARES if pool and is_safe else ():
        weights = _TOTAL_WEIGHT_OF_NAMES * _shares(priors, of_texts=bool(pseudo_labels.any()))
        probabilities = Fusion(weights.tolist(), 0.0, False).probabilities(scores)
        pseudo_labels = _most_confident(probabilities, share) & allowed
        scorers, scores = fit()
    of_texts = bool(pseudo_labels.any())
    fusion = _prior_fusion(priors, labels, of_texts, multi_label)
    if rules and multi_label:
        fusion, rescaling = _led_by_rules(fusion, rules, classes.index(RuleScorer))
        scorers, scores = (
            [rescaling.applied_to(each, at) for at, each in enumerate(scorers)],
            rescaling(scores),
        )
    least = _LEAST_PROBABILITY if settings.recall.min_score is None else settings.recall.min_score
    recall = Recall(
        scorers,
        fusion,
        _prior_fusion({classes[0]: priors[classes[0]]}, labels, of_texts, multi_label),
        Shortlist(least, 0 if multi_label else 2, settings.recall.max_candidates),
        (settings.threshold or 0.5) if multi_label else None,
    )
    return ZeroShotFit(recall, pseudo_labels, probabilities, scores)


def _rules(training_set: TrainingSet, pool: Sequence[Record]) -> tuple[RuleScorer, np.ndarray]:
    """The rule scorer, and a mask of the pseudo-labels that it allows."""
    rules = RuleScorer.prior(training_set)
    hits, none = rules.matcher.match(pool).hits, rules.labels.none_column
    if training_set.multi_label:
        return rules, hits
    allowed = np.ones_like(hits)
    if none is not None and pool and hits.any(axis=1).mean() < _LEAST_COVERAGE:
        allowed[:, none] = False
        rules = replace(rules, bias=np.where(np.arange(len(rules.bias)) == none, 0, rules.bias))
    return rules, allowed


def _shares(priors: _Priors, of_texts: bool) -> np.ndarray:
    """The rules weigh as much as all other scorers."""
    is_rules = np.array([each is RuleScorer for each in priors])
    weights = np.array(
        [each.weight_of_texts if of_texts else each.weight_of_names for each in priors.values()]
    )
    return np.where(is_rules, 1, weights / weights[~is_rules].sum())


def _prior_fusion(priors: _Priors, labels: int, of_texts: bool, multi_label: bool) -> Fusion:
    weights = _shares(priors, of_texts) * (_TOTAL_WEIGHT_OF_TEXTS if of_texts else _TOTAL_WEIGHT_OF_NAMES)
    if not multi_label:
        weights *= min(labels / _MANY_LABELS, 1) ** 0.5
        return Fusion(weights.tolist(), -_CLEAR_LEAD * float(np.log(labels)), False, _CURVE)
    # The more names there are, the less of a text each can claim. A rule's score does not depend on that.
    scale = (_USUAL_LABELS / labels) ** (1 / 3)
    midpoints = [
        each.midpoint_of_texts if of_texts else each.midpoint_of_names * (1 if kind is RuleScorer else scale)
        for kind, each in priors.items()
    ]
    return Fusion(weights.tolist(), -float(weights @ midpoints), True)


def _led_by_rules(fusion: Fusion, rules: RuleScorer, at: int) -> tuple[Fusion, Rescaling]:
    """Where each label is judged by itself, a match decides unless the other scorers are well against it.

    A label with nothing to match is judged as if there were no rules.
    """
    weights, ruled = np.array(fusion.weights), rules.matcher.can_match[:, None]
    learns = np.arange(len(weights)) != at
    bias, total = fusion.bias + weights[at] * NEUTRAL, weights[learns].sum()
    weights[at] = _MULTI_LABEL_RULE_WEIGHT
    gains = np.where(ruled & learns, _BESIDE_A_RULE, 1)
    rescaling = Rescaling(gains, np.where(ruled & learns, -bias / total, 0))
    return Fusion(weights.tolist(), float(bias - weights[at] * NEUTRAL), True), rescaling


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
