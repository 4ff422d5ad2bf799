"""Recall: the scorers, their fusion and the choice of candidates, fitted together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.early_exits import STUDENT_COLUMN, EarlyExit, exit_scorers
from labelpair_recall.fusion import Fusion
from labelpair_recall.scorers.base import Scorer, TrainableScorer
from labelpair_recall.scorers.registry import applicable_scorers, stack_scores
from labelpair_recall.scorers.rules import RuleScorer
from labelpair_recall.semi_supervised.self_influence import SelfInfluence
from labelpair_recall.shortlist import Shortlist, fit_multi_label_threshold
from labelpair_recall.training_set import TrainingSet, label_balance
from paircore.records import Record
from paircore.settings.schema import Settings

_USUAL_TOTAL_WEIGHT = 15.0
_MOST_CELLS_TO_CALIBRATE = 3_000_000


@dataclass(frozen=True)
class Recall:
    """The first stage of a model: its scorers, their fusion into probabilities, and the shortlist."""

    scorers: list[Scorer]
    """The lexical one comes first."""
    fusion: Fusion
    lexical_fusion: Fusion
    """For the lexical scorer by itself."""
    shortlist: Shortlist
    threshold: float | None
    """What a label's probability must reach to be in a multi-label answer. `None` for single-label data."""
    student: Scorer | None = None
    """Distilled from all the scorers. The first exit goes by it, and the fusion may weigh it last."""
    self_influence: SelfInfluence | None = None
    exits: Sequence[EarlyExit] = ()

    @property
    def has_rules(self) -> bool:
        """If so it has no student, which would not know what the rules say."""
        return any(isinstance(each, RuleScorer) for each in self.scorers)

    def scores(
        self,
        records: Sequence[Record],
        encoded: np.ndarray | None,
        columns: Sequence[int] = (),
        known: dict[int, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Rows × labels × scorers: those that the fusion weighs, or those in `columns`.

        `known` has the columns that an earlier stage has scored for these records, and gains the others.
        """
        scorers = [*self.scorers, *filter(None, [self.student])]
        columns = [*columns] or [*range(len(self.scorers)), STUDENT_COLUMN][: len(self.fusion.weights)]
        known = {} if known is None else known
        known |= {
            column: scorers[column].score(records, encoded) for column in columns if column not in known
        }
        scores = stack_scores([known[column] for column in columns])
        return self.self_influence.removed_from(scores, records, columns) if self.self_influence else scores

    def lexical_scores(self, records: Sequence[Record]) -> np.ndarray:
        """Rows × labels × 1."""
        return self.scores(records, None, [STUDENT_COLUMN if self.student else 0])

    def predict_lexical(self, records: Sequence[Record]) -> np.ndarray:
        """Every label's probability, from n-grams alone."""
        return self.lexical_fusion.probabilities(self.lexical_scores(records))

    def probabilities(self, records: Sequence[Record], encoded: np.ndarray | None) -> np.ndarray:
        return self.fusion.probabilities(self.scores(records, encoded))


def fit_recall(
    training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
) -> tuple[Recall, np.ndarray]:
    """Recall, and the held-out scores of the labelled rows: rows × labels × scorers."""
    scorers, scores = fit_scorers(training_set, encoded, settings)
    scores = scores[: training_set.labelled]
    return assemble_recall(scorers, scores, training_set, settings), scores


def fit_scorers(
    training_set: TrainingSet,
    encoded: np.ndarray | None,
    settings: Settings,
    classes: Sequence[type[TrainableScorer]] = (),
) -> tuple[list[Scorer], np.ndarray]:
    """Those of `classes` or else all that apply, and every row's held-out scores."""
    classes = classes or applicable_scorers(training_set, encoded, settings)
    fitted = [each.cross_fit(training_set, encoded, settings) for each in classes]
    scores = stack_scores([held_out for _, held_out in fitted])
    return [scorer for scorer, _ in fitted], scores.astype(np.float64)


def assemble_recall(
    scorers: list[Scorer],
    scores: np.ndarray,
    training_set: TrainingSet,
    settings: Settings,
    *,
    balanced: bool = False,
) -> Recall:
    """Fit the fusions, the multi-label threshold and the shortlist, on the scorers' held-out `scores`."""
    rows, multi_label = calibration_rows(training_set), training_set.multi_label
    scores, targets = scores[rows], training_set.targets[rows]
    fusion, threshold = calibrate(scores, targets, multi_label, settings, balanced=balanced)
    lexical = calibrate(scores[..., :1], targets, multi_label, settings)[0] if len(scorers) > 1 else fusion
    if not multi_label:  # Only now, so that the many fusions of self-training stay quick to fit.
        fusion = with_curve(fusion, scores, targets, with_pool=balanced)
        lexical = with_curve(lexical, scores[..., :1], targets, with_pool=balanced)
    shortlist = Shortlist.fit(fusion.probabilities(scores), targets, settings.recall, multi_label=multi_label)
    return Recall(scorers, fusion, lexical, shortlist, threshold)


def with_student_fused(
    recall: Recall, scores: np.ndarray, training_set: TrainingSet, settings: Settings
) -> Recall:
    """For single-label data. A student's neighbours tell what no scorer does, above all of who is right."""
    rows = calibration_rows(training_set)
    scores, targets = scores[rows], training_set.targets[rows]
    fusion = calibrate(scores, targets, False, settings, balanced=True)[0]
    return replace(recall, fusion=with_curve(fusion, scores, targets, with_pool=True))


def fit_exits(
    recall: Recall, scores: np.ndarray, training_set: TrainingSet, settings: Settings, *, balanced: bool
) -> list[EarlyExit]:
    """Their fusions, with no gates yet. The held-out `scores` end with any student's."""
    rows, multi_label, exits = calibration_rows(training_set), training_set.multi_label, []
    for columns, reads_title in exit_scorers(recall.scorers, bool(recall.student)):
        own, targets, fusion = scores[rows][..., columns], training_set.targets[rows], recall.lexical_fusion
        if len(columns) > 1:
            fusion = calibrate(own, targets, multi_label, settings, balanced=balanced)[0]
            fusion = fusion if multi_label else with_curve(fusion, own, targets, with_pool=balanced)
        exits.append(EarlyExit(columns, fusion, reads_title))
    return exits


def calibrate(
    scores: np.ndarray, targets: np.ndarray, multi_label: bool, settings: Settings, *, balanced: bool = False
) -> tuple[Fusion, float | None]:
    """The scorers' fusion, and the multi-label threshold, which is `None` for single-label data.

    If `balanced`, every label counts the same for the scorers' shares. The lexical one would otherwise get
    too much, for its bias towards common labels.
    """
    expected = [_USUAL_TOTAL_WEIGHT / scores.shape[-1]] * scores.shape[-1]
    if balanced and not multi_label and len(expected) > 1:
        even = Fusion.fit(scores, targets, expected, multi_label=False, row_weights=label_balance(targets))
        shares = np.array(even.weights)
        (sharpness,) = Fusion.fit(scores @ shares[:, None], targets, [1.0], multi_label=False).weights
        return Fusion((sharpness * shares).tolist(), 0.0, False), None
    fusion = Fusion.fit(scores, targets, expected, multi_label=multi_label, even_at=0.5)
    if not multi_label:
        return fusion, None
    fusion = fusion.with_calibration_curve(scores, targets)
    return fusion, settings.threshold or fit_multi_label_threshold(fusion.probabilities(scores), targets)


def with_curve(fusion: Fusion, scores: np.ndarray, targets: np.ndarray, *, with_pool: bool) -> Fusion:
    fusion = fusion.with_calibration_curve(scores, targets)
    return fusion.shrunk(len(targets)) if with_pool else fusion


def calibration_rows(training_set: TrainingSet) -> np.ndarray:
    """The labelled rows to calibrate on: all, or enough of a very large set.

    Holding out a label's only group leaves nothing to learn it from, which says nothing about a scorer.
    """
    in_one_group = training_set.group_counts() == 1
    rows = np.flatnonzero(~training_set.labelled_targets[:, in_one_group].any(axis=1))
    sample = np.random.default_rng(0).permutation(rows)[: _MOST_CELLS_TO_CALIBRATE // len(in_one_group)]
    return np.sort(sample)
