"""Picking the texts that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelpair_recall.active_learning import uncertainty
from labelpair_recall.active_learning.diversity import diverse_sample
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import rows_of
from labelpair_recall.scorers.rules import RuleScorer
from labelpair_recall.shortlist import answers
from paircore.records import Record

_ROWS_AT_ONCE = 512
_AGAINST_RULES = 2.0


@dataclass(frozen=True)
class EncodedPool:
    """The unlabelled texts to choose from, with their encoder features and embeddings."""

    records: Sequence[Record]
    encoded: np.ndarray | None
    embeddings: np.ndarray
    """From `embed_texts`."""

    def part(self, rows: np.ndarray) -> "EncodedPool":
        records = [self.records[row] for row in rows.tolist()]
        return EncodedPool(records, rows_of(self.encoded, rows), self.embeddings[rows])


@dataclass(frozen=True)
class Learner:
    """A model, and the labelled texts that it learnt from."""

    recall: Recall
    targets: np.ndarray
    embeddings: np.ndarray
    """In the same space as the pool's."""

    def utility(self, pool: EncodedPool, strategy: uncertainty.Strategy) -> np.ndarray:
        fusion, scores = self.recall.fusion, self.recall.scores(pool.records, pool.encoded)
        probabilities = fusion.probabilities(scores)
        members = uncertainty.lone_probabilities(fusion, scores) if strategy == "committee" else []
        if members and len(self.targets):
            members += [uncertainty.neighbour_probabilities(pool.embeddings, self.embeddings, self.targets)]
        if len(members) > 1:
            uncertain = uncertainty.disagreement(members, multi_label=fusion.multi_label)
        else:
            measure = uncertainty.entropy if strategy == "entropy" else uncertainty.least_confidence
            uncertain = measure(probabilities, multi_label=fusion.multi_label)
        weight = uncertainty.rare_label_weight(probabilities, self.targets.sum(axis=0))
        weight[self._against_rules(pool.records, probabilities)] *= _AGAINST_RULES
        return np.maximum(uncertain, 0) * weight

    def _against_rules(self, records: Sequence[Record], probabilities: np.ndarray) -> np.ndarray:
        """A mask of the rows where the rules alone answer otherwise. A tag there shows which to trust."""
        rules = next((each for each in self.recall.scorers if isinstance(each, RuleScorer)), None)
        if rules is None:
            return np.zeros(len(records), dtype=bool)
        by_rules = rules.matcher.match(records).answers(self.recall.fusion.multi_label)
        differs = by_rules != answers(probabilities, self.recall.threshold)
        return differs[:, rules.matcher.can_match].any(axis=1)


def pick(
    pool: EncodedPool, learner: Learner | None, count: int, strategy: uncertainty.Strategy, seed: int
) -> np.ndarray:
    """Rows of the pool, best first. With no model, only diversity counts."""
    utility = np.ones(len(pool.records))
    if learner:
        for start in range(0, len(utility), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(utility)))
            utility[rows] = learner.utility(pool.part(rows), strategy)
    return diverse_sample(pool.embeddings, utility, count, seed)
