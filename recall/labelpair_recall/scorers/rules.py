"""The rule scorer: what the labels' rules, codes and keywords match, and how far each is to be trusted."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from labelpair_recall.scorers.base import FOLDS, LinearScorer, Sample, Solver, State, ZeroShotPrior
from labelpair_recall.training_set import TrainingSet
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import assign_folds, text_key
from paircore.store.model_folder import with_tuples
from pairgen.rules.matcher import RuleMatcher

# Each is about what it adds to the probability that the label fits.
_IN_TEXT, _IN_TITLE, _ANY_CODE, _MAIN_CODE, _HEADING, _EXCLUDED = 0.25, 0.15, 0.25, 0.2, 0.1, -0.25
WEAKEST_MATCH = _IN_TEXT
NEUTRAL = 0.22
"""The score of a label that has nothing to match: above a rule that fails, and just below any match."""
_LEAST_TRUST = 0.01
_KINDS = 3
"""Of matches that are trusted apart: a rule's, keywords' and codes'."""
_SHRINKAGE, _OVERALL_SHRINKAGE = 2.0, 0.5
"""Priors that weigh as much as about ten matches, and three."""


@dataclass(frozen=True)
class _Points:
    """The cells of a records × labels array in which something matched."""

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    """Cells × kinds, and then what a NOT takes away."""

    @classmethod
    def of(cls, matcher: RuleMatcher, records: Sequence[Record], multi_label: bool) -> "_Points":
        found = matcher.match(records)
        cells = np.nonzero(found.hits | found.rule_in_title | found.heading | found.excluded)
        rule = _IN_TEXT * found.rule_in_text[cells] + _IN_TITLE * found.rule_in_title[cells]
        keywords = _IN_TEXT * np.log2(1 + found.keywords_in_text[cells])
        keywords += _IN_TITLE * np.log2(1 + found.keywords_in_title[cells])
        if not multi_label:  # Where many labels' keywords occur, each says little.
            keywords /= np.count_nonzero(found.keywords_in_text, axis=1).clip(min=1)[cells[0]]
        codes = _ANY_CODE * found.any_code[cells] + _MAIN_CODE * found.main_code[cells]
        excluded = found.excluded[cells]
        kinds = rule + _HEADING * found.heading[cells], keywords * ~excluded, codes, _EXCLUDED * excluded
        return cls(found.excluded.shape, cells[0], cells[1], np.column_stack(kinds))

    def scores(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        scores = np.tile(bias, (self.shape[0], 1))
        scores[self.rows, self.columns] += (self.values * weights.T[self.columns]).sum(axis=1)
        return scores


@dataclass(frozen=True)
class RuleScorer(LinearScorer):
    """Points for each match, times a trust for each label and kind of match that labelled rows adjust.

    It never learns from pseudo-labels, which come from its own matches.
    """

    kind = "rules"
    reads = "words"
    zero_shot_prior = ZeroShotPrior(1, 1, NEUTRAL, NEUTRAL)

    labels: LabelSet
    multi_label: bool

    @classmethod
    def applies(cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings) -> bool:
        return bool(RuleMatcher(_given_labels(training_set)).can_match.any())

    @classmethod
    def cross_fit(
        cls, training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
    ) -> tuple[Self, np.ndarray]:
        prior, targets = cls.prior(training_set), training_set.labelled_targets
        points, rows = prior._points(training_set.records), np.arange(training_set.labelled)
        scorer = prior._trusted(points, rows, targets)
        held_out = points.scores(scorer.weights, scorer.bias)
        folds = assign_folds(targets, training_set.groups[rows], FOLDS, settings.seed) if len(rows) else rows
        for fold in np.unique(folds):
            held = folds == fold
            own = prior._trusted(points, rows[~held], targets[~held])
            held_out[rows[held]] = points.scores(own.weights, own.bias)[rows[held]]
        return scorer, held_out

    @classmethod
    def solver(
        cls, training_set: TrainingSet, pool: Sequence[Record], encoded: np.ndarray | None, settings: Settings
    ) -> Solver:
        prior = cls.prior(training_set)
        points = prior._points([*training_set.records, *pool])

        def solve(sample: Sample) -> np.ndarray:
            labelled = sample.rows < training_set.labelled
            scorer = prior._trusted(points, sample.rows[labelled], sample.targets[labelled])
            return points.scores(scorer.weights, scorer.bias)

        return solve

    @classmethod
    def prior(cls, training_set: TrainingSet) -> Self:
        """With every match trusted alike."""
        labels = _given_labels(training_set)
        can_match = RuleMatcher(labels).can_match
        bias = np.where(can_match, 0, NEUTRAL)
        if labels.none_column is not None:  # No match means "none fits" as far as the labels have rules.
            bias[labels.none_column] *= can_match.sum() / max(len(labels) - 1, 1)
        return cls(np.ones((_KINDS + 1, len(labels))), bias, labels, training_set.multi_label)

    @cached_property
    def matcher(self) -> RuleMatcher:
        return RuleMatcher(self.labels)

    @property
    def trust(self) -> np.ndarray:
        """For each label, that in all labels' matches together."""
        return self.weights[_KINDS]

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return self._points(records).scores(self.weights, self.bias)

    def state(self) -> State:
        values = {
            "labels": list(map(asdict, self.labels)),
            "headings": list(map(asdict, self.labels.headings)),
        }
        return values | {"multi_label": self.multi_label}, {"weights": self.weights, "bias": self.bias}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        labels, headings = (
            [Label(**with_tuples(each)) for each in values[key]] for key in ("labels", "headings")
        )
        return cls(arrays["weights"], arrays["bias"], LabelSet(labels, headings), values["multi_label"])

    def _points(self, records: Sequence[Record]) -> _Points:
        return _Points.of(self.matcher, records, self.multi_label)

    def _trusted(self, points: _Points, rows: np.ndarray, targets: np.ndarray) -> Self:
        """By ridge on these rows' matches. Each label's trust is shrunk to the common one, and that to 1."""
        cells = np.isin(points.rows, rows)
        columns, values = points.columns[cells], points.values[cells, :_KINDS]
        by_chance = targets.sum(axis=0) / max(len(targets), 1)
        lifts = targets[np.searchsorted(rows, points.rows[cells]), columns] - by_chance[columns]
        grams, moments = np.zeros((len(self.labels), _KINDS, _KINDS)), np.zeros((len(self.labels), _KINDS))
        # If no row has a label, its rule can only be seen to fail.
        values = values * (by_chance > 0)[columns, None]
        np.add.at(grams, columns, values[:, :, None] * values[:, None])
        np.add.at(moments, columns, values * lifts[:, None])
        overall = max((moments.sum() + _OVERALL_SHRINKAGE) / (grams.sum() + _OVERALL_SHRINKAGE), _LEAST_TRUST)
        common = _ridge(grams.sum(axis=0), moments.sum(axis=0), np.full(_KINDS, overall))
        trust = np.column_stack([_ridge(grams, moments, common), np.full(len(self.labels), overall)])
        return replace(self, weights=np.ascontiguousarray(trust.T), bias=self.bias * overall)


def _ridge(grams: np.ndarray, moments: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """No match counts against its label."""
    solved = np.linalg.solve(grams + _SHRINKAGE * np.eye(_KINDS), (moments + _SHRINKAGE * prior)[..., None])
    return solved[..., 0].clip(min=0)


def _given_labels(training_set: TrainingSet) -> LabelSet:
    """What there is to match of each label.

    A label whose examples are training rows is from a table that `pairs` wrote. Its keywords were learnt from
    those rows too, and would match held-out ones better than any to come.
    """
    labels = training_set.labels or LabelSet([])
    quoted = any(label.examples and label.keywords for label in labels)
    texts = {text_key(record.text) for record in training_set.records[: training_set.labelled * quoted]}

    def given(label: Label) -> Label:
        learnt = any(text_key(example) in texts for example in label.examples)
        return replace(label, description="", examples=(), keywords=() if learnt else label.keywords)

    return labels.with_labels(map(given, labels))
