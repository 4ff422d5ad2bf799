"""Where a model's labels and rows are after a change, and the reranker's held-out scores moved with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelpair_rerank.fusion import RerankFusion
from paircascade.training.data import TrainingData
from paircascade.training.pool import RecallStage
from paircore.settings.schema import Settings


@dataclass
class LabelRemapping:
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
        """Each row's place among the old ones, or -1."""
        place = {(row.id, row.text): at for at, row in enumerate(self.before.records)}
        return np.array([place.get((row.id, row.text), -1) for row in self.after.records], dtype=np.int64)

    @property
    def change_nothing(self) -> bool:
        """Whether recall would learn just what it did."""
        old, new = (each.training_set(self.settings) for each in (self.before, self.after))
        same_texts = [each.fields for each in old.records] == [each.fields for each in new.records]
        return same_texts and np.array_equal(old.targets, new.targets)

    def rerank_fusion(self, rerank_fusion: RerankFusion) -> RerankFusion:
        """A label whose size is new leans like the old ones of that size."""
        if not isinstance(rerank_fusion.logit_adjustment, list):
            return rerank_fusion
        old, new = (np.log1p([*each.label_counts.values()]) for each in (self.before, self.after))
        order, logit_adjustment = np.argsort(old), np.array(rerank_fusion.logit_adjustment)
        same = (self.columns.sum(axis=0) == 1) & (old @ self.columns == new)
        moved = np.where(
            same, logit_adjustment @ self.columns, np.interp(new, old[order], logit_adjustment[order])
        )
        return replace(rerank_fusion, logit_adjustment=moved.tolist())

    def reranked(self, old: Mapping[str, np.ndarray], stage: RecallStage) -> dict[str, np.ndarray]:
        """The reranker has since learnt these rows, so it can't score them again. New labels go unasked."""
        shortlisted, logits = old["rerank_shortlisted"], old["rerank_logits"]
        best = np.where(shortlisted, logits, -np.inf)
        arrays = {
            "shortlisted": shortlisted @ self.columns,
            "logits": np.column_stack([best[:, own].max(axis=1, initial=-np.inf) for own in self.columns.T]),
        }
        arrays["logits"][~arrays["shortlisted"]] = 0
        if len(old["rerank_rows"]):
            place = {old_row: row for row, old_row in enumerate(self.rows.tolist())}
            rows = np.array([place.get(row, -1) for row in old["rerank_rows"].tolist()], dtype=np.int64)
            kept, rows = rows >= 0, rows[rows >= 0]
            arrays = {name: array[kept] for name, array in arrays.items()} | self._recalled(rows, stage)
        else:
            arrays = self._of_dev_rows(old, arrays)
        return {f"rerank_{name}": array for name, array in arrays.items()}

    def _recalled(self, rows: np.ndarray, stage: RecallStage) -> dict[str, np.ndarray]:
        lexical = stage.held_out.get("student", stage.held_out["recall"][..., :1])
        return {
            "rows": rows,
            "recalled": stage.probabilities[rows],
            "glanced": stage.recall.lexical_fusion.probabilities(lexical[rows]),
            "targets": self.after.labels.targets(self.after.records)[rows],
        }

    def _of_dev_rows(
        self, old: Mapping[str, np.ndarray], arrays: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Their texts are not kept, so their old probabilities have to serve."""
        multi_label, targets = self.settings.task == "multi", old["rerank_targets"] @ self.columns
        for name in ("recalled", "glanced"):
            probabilities = old[f"rerank_{name}"] @ self.columns
            total = np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-12)
            arrays[name] = np.minimum(probabilities, 1) if multi_label else probabilities / total
        kept = targets.any(axis=1) | multi_label
        arrays = {name: array[kept] for name, array in (arrays | {"targets": targets}).items()}
        return arrays | {"rows": old["rerank_rows"]}
