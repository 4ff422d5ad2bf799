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
from recall.neighbourhood import Neighbourhood
from recall.scorer import Lessons, Scorer, label_balance

_USUAL_TOTAL_WEIGHT = 15.0
_MOST_CELLS_TO_CALIBRATE = 3_000_000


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
    student: Scorer | None = None
    """Has learnt to answer like all the scorers together, and stands in for the lexical one by itself."""

    def glance(self, records: Sequence[Record]) -> np.ndarray:
        """Every label's chance, from n-grams alone."""
        return self.lexical_fusion.chances((self.student or self.scorers[0]).score(records, None)[..., None])

    def chances(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        return self.fusion.chances(np.stack([each.score(records, encoded) for each in self.scorers], axis=-1))


def fit_recall(lessons: Lessons, encoded: np.ndarray | None, settings: Settings) -> tuple[Recall, np.ndarray]:
    """Recall, and the held-out scores of the labelled rows: rows × labels × scorers."""
    scorers, evidence = fit_scorers(lessons, encoded, settings)
    return assemble_recall(scorers, evidence, lessons, settings), evidence


def fit_scorers(
    lessons: Lessons,
    encoded: np.ndarray | None,
    settings: Settings,
    neighbourhood: Neighbourhood | None = None,
) -> tuple[list[Scorer], np.ndarray]:
    fitted: list[tuple[Scorer, np.ndarray]] = [LexicalScorer.fit(lessons, settings)]
    if encoded is not None:
        fitted.append(EncoderScorer.fit(lessons, encoded, settings, neighbourhood))
    evidence = np.stack([held_out[: lessons.labelled] for _, held_out in fitted], axis=-1)
    return [scorer for scorer, _ in fitted], evidence.astype(np.float64)


def assemble_recall(
    scorers: list[Scorer],
    evidence: np.ndarray,
    lessons: Lessons,
    settings: Settings,
    *,
    balanced: bool = False,
) -> Recall:
    """Fit all that joins the scorers, on their held-out `evidence`."""
    fair, multi_label = fair_rows(lessons), lessons.multi_label
    evidence, targets = evidence[fair], lessons.targets[: lessons.labelled][fair]
    fusion, threshold = calibrate(evidence, targets, multi_label, settings, balanced=balanced)
    return Recall(
        scorers,
        fusion,
        calibrate(evidence[..., :1], targets, multi_label, settings)[0] if len(scorers) > 1 else fusion,
        Shortlist.fit(fusion.chances(evidence), targets, settings.recall, multi_label=multi_label),
        threshold,
    )


def calibrate(
    evidence: np.ndarray,
    targets: np.ndarray,
    multi_label: bool,
    settings: Settings,
    *,
    balanced: bool = False,
) -> tuple[Fusion, float | None]:
    """The scorers' fusion, and the threshold where labels are judged by themselves.

    If `balanced`, every label has the same say in the scorers' shares. The lexical one would otherwise get
    too much, for its lean to common labels.
    """
    expected = [_USUAL_TOTAL_WEIGHT / evidence.shape[-1]] * evidence.shape[-1]
    if balanced and not multi_label and len(expected) > 1:
        even = Fusion.fit(evidence, targets, expected, multi_label=False, row_weights=label_balance(targets))
        shares = np.array(even.weights)
        (sharpness,) = Fusion.fit(evidence @ shares[:, None], targets, [1.0], multi_label=False).weights
        return Fusion((sharpness * shares).tolist(), 0.0, False), None
    fusion = Fusion.fit(evidence, targets, expected, multi_label=multi_label, even_at=0.5)
    if not multi_label:
        return fusion, None
    fusion = fusion.bent_to(evidence, targets)
    return fusion, settings.threshold or fit_threshold(fusion.chances(evidence), targets)


def fair_rows(lessons: Lessons) -> np.ndarray:
    """The labelled rows to calibrate on: all, or enough of a very large set.

    Holding out a label's only group leaves nothing to learn it from, which says nothing about a scorer.
    """
    in_one_group = [len(np.unique(lessons.groups[carries])) == 1 for carries in lessons.targets.T]
    rows = np.flatnonzero(~lessons.targets[: lessons.labelled, in_one_group].any(axis=1))
    sample = np.random.default_rng(0).permutation(rows)[: _MOST_CELLS_TO_CALIBRATE // len(in_one_group)]
    return np.sort(sample)
