"""Where a model's labels and rows are after a change, and the reranker's held-out scores moved with them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelpair_rerank.fusion import RerankFusion
from paircascade.scores import RerankScores
from paircascade.training.data import TrainingData
from paircascade.training.pool import RecallStage
from paircore.labels import LabelSet
from paircore.settings.schema import Settings


@dataclass
class LabelRemapping:
    """Maps the labels and rows of a model before a change to those after it."""

    before: TrainingData
    after: TrainingData
    successors: dict[str, str | None]
    settings: Settings

    @cached_property
    def columns(self) -> np.ndarray:
        """A mask of old labels × new labels."""
        became = [self.successors.get(label, label) for label in self.before.labels.ids]
        return np.array([label or "" for label in became])[:, None] == np.array(self.after.labels.ids)

    @cached_property
    def rows(self) -> np.ndarray:
        """Each training or dev row's place among the old ones, or -1."""
        before, after = ([*each.records, *each.dev] for each in (self.before, self.after))
        place = {(row.id, row.text): at for at, row in enumerate(before)}
        return np.array([place.get((row.id, row.text), -1) for row in after], dtype=np.int64)

    @property
    def change_nothing(self) -> bool:
        """Whether recall would learn just what it did."""
        old, new = (each.training_set(self.settings) for each in (self.before, self.after))
        same_texts = [each.fields for each in old.records] == [each.fields for each in new.records]
        same_rules = _searches(self.before.labels) == _searches(self.after.labels)
        return same_texts and same_rules and np.array_equal(old.targets, new.targets)

    def rerank_fusion(self, rerank_fusion: RerankFusion) -> RerankFusion:
        """A label whose size is new gets the logit adjustment of the old ones of that size."""
        if not isinstance(rerank_fusion.logit_adjustment, list):
            return rerank_fusion
        old, new = (np.log1p([*each.label_counts.values()]) for each in (self.before, self.after))
        order, logit_adjustment = np.argsort(old), np.array(rerank_fusion.logit_adjustment)
        if rerank_fusion.fusion.multi_label and old.any():  # A label with no rows has none.
            order = order[old[order] > 0]
        same = (self.columns.sum(axis=0) == 1) & (old @ self.columns == new)
        moved = np.where(
            same, logit_adjustment @ self.columns, np.interp(new, old[order], logit_adjustment[order])
        )
        if rerank_fusion.fusion.multi_label:
            moved[new == 0] = 0
        return replace(rerank_fusion, logit_adjustment=moved.tolist())

    def rerank_scores(self, old: RerankScores, stage: RecallStage) -> RerankScores:
        """The reranker has since learnt these rows, so its old logits must serve. New labels get none."""
        best, shortlisted = np.where(old.shortlisted, old.logits, -np.inf), old.shortlisted @ self.columns
        logits = np.column_stack([best[:, own].max(axis=1, initial=-np.inf) for own in self.columns.T])
        logits[~shortlisted] = 0
        if len(old.rows):
            place = {old_row: row for row, old_row in enumerate(self.rows.tolist())}
            rows = np.array([place.get(row, -1) for row in old.rows.tolist()], dtype=np.int64)
            kept = rows >= 0
            new = stage.rerank_scores(rows[kept], self.after.held_out_targets)
            return replace(new, shortlisted=shortlisted[kept], logits=logits[kept])
        # The texts of these dev rows were not stored, so their old probabilities have to serve.
        targets = old.targets @ self.columns
        kept = targets.any(axis=1) | (self.settings.task == "multi")
        lexical, recalled = self._probabilities(old.lexical)[kept], self._probabilities(old.recalled)[kept]
        return RerankScores(old.rows, targets[kept], lexical, recalled, shortlisted[kept], logits[kept])

    def _probabilities(self, old: np.ndarray) -> np.ndarray:
        moved = old @ self.columns
        if self.settings.task == "multi":
            return np.minimum(moved, 1)
        return moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-12)


def _searches(labels: LabelSet) -> list[object]:
    """For each label, the rules and codes that speak for it: its own, and those above it."""
    paths = ([labels.by_id[each] for each in labels.path(label)] for label in labels.ids)
    return [[(each.rule, each.codes) for each in path if each.rule or each.codes] for path in paths]
