"""Recall: the scorers, their fusion and the choice of candidates, fitted together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paircore.records import Record
from paircore.settings import Settings
from recall.choosing import Shortlist, fit_threshold
from recall.encoder import EncoderScorer
from recall.fusion import Fusion
from recall.lexical import LexicalScorer
from recall.scorer import Lessons, Scorer

_USUAL_TOTAL_WEIGHT = 15.0


@dataclass(frozen=True)
class Recall:
    scorers: list[Scorer]
    """The lexical one comes first."""
    fusion: Fusion
    lexical_fusion: Fusion
    """For the lexical scorer by itself."""
    shortlist: Shortlist
    threshold: float | None
    """What a label's chance must reach. `None` where a text has exactly one label."""

    def score(self, records: Sequence[Record], encoded: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Every label's chance: by the lexical scorer alone, and by all of them."""
        evidence = np.stack([scorer.score(records, encoded) for scorer in self.scorers], axis=-1)
        return self.lexical_fusion.chances(evidence[..., :1]), self.fusion.chances(evidence)


def fit_recall(lessons: Lessons, encoded: np.ndarray | None, settings: Settings) -> tuple[Recall, np.ndarray]:
    """Recall, and the held-out scores of the labelled rows: rows × labels × scorers."""
    fitted: list[tuple[Scorer, np.ndarray]] = [LexicalScorer.fit(lessons, settings)]
    if encoded is not None:
        fitted.append(EncoderScorer.fit(lessons, encoded, settings))
    evidence = np.stack([held_out[: lessons.labelled] for _, held_out in fitted], axis=-1).astype(np.float64)
    fair, multi_label = _fair_rows(lessons), lessons.multi_label
    fair_evidence, targets = evidence[fair], lessons.targets[: lessons.labelled][fair]

    def fuse(count: int) -> Fusion:
        used, expected = fair_evidence[..., :count], [_USUAL_TOTAL_WEIGHT / count] * count
        straight = Fusion.fit(used, targets, expected, multi_label=multi_label, even_at=0.5)
        return straight.bent_to(used, targets) if multi_label else straight

    fusion = fuse(len(fitted))
    chances = fusion.chances(fair_evidence)
    recall = Recall(
        [scorer for scorer, _ in fitted],
        fusion,
        fuse(1) if len(fitted) > 1 else fusion,
        Shortlist.fit(chances, targets, settings.recall, multi_label=multi_label),
        (settings.threshold or fit_threshold(chances, targets)) if multi_label else None,
    )
    return recall, evidence


def _fair_rows(lessons: Lessons) -> np.ndarray:
    """Holding out a label's only group leaves nothing to learn it from, which says nothing about a scorer."""
    in_one_group = [len(np.unique(lessons.groups[carries])) == 1 for carries in lessons.targets.T]
    return lessons.targets[: lessons.labelled, in_one_group].sum(axis=1) == 0
