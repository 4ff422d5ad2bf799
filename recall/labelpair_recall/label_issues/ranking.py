"""Ranking the rows by how likely their labels are to be wrong."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.label_issues.confident_learning import suspect_rows
from labelpair_recall.label_issues.neighbour_agreement import NeighbourAgreement, Similarities
from labelpair_recall.model import fit_recall
from labelpair_recall.training_set import TrainingSet
from paircore.settings.schema import Settings

_ROUNDS = 3
_USUAL_SHARE_WRONG = 0.1
_EXPECTED_WEIGHT = 0.7
_LEAST_SUPPORT_OF_A_YES_OR_NO = 0.02


@dataclass(frozen=True)
class LabelIssues:
    """What the other rows say of each labelled row. Each array has an entry for each of them."""

    probabilities: np.ndarray
    """Rows × labels, judged without the row's group."""
    support: np.ndarray
    """The probability of the row's label. With several labels, that of its least likely yes or no."""
    disputed: np.ndarray
    """The label of that yes or no. With one label, the likeliest other one."""
    probably_wrong: np.ndarray
    suspects: np.ndarray
    """Those rows, and those that confident learning flags."""
    alone: np.ndarray
    """Whether the row has a label that no row outside its group has. Such a row is never flagged."""
    example_for: np.ndarray
    """The nearest row that is labelled the same way, or -1."""
    example_against: np.ndarray

    @property
    def ranking(self) -> np.ndarray:
        """The rows, least supported first."""
        return np.argsort(self.support, kind="stable")


def find_label_issues(
    training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
) -> LabelIssues:
    recall, scores = fit_recall(training_set, encoded, settings)
    probabilities, targets = recall.fusion.probabilities(scores), training_set.labelled_targets
    agreement = NeighbourAgreement(training_set, recall, settings.seed)
    neighbours = agreement.neighbours
    vote = None if training_set.multi_label else _fit_vote(agreement, training_set, probabilities)
    support = np.zeros(len(targets))
    disputed, example_for, example_against = np.zeros((3, len(targets)), dtype=np.int64)
    # What a label table says is no row that the user could look up.
    is_row, carried = neighbours < training_set.labelled, training_set.targets[neighbours].T
    for similarities in agreement.compare(np.arange(len(targets))):
        rows, own = similarities.rows, targets[similarities.rows]
        if vote:
            probabilities[rows] = vote(similarities)
            support[rows] = probabilities[rows][own]
            disputed[rows] = np.where(own, -1, probabilities[rows]).argmax(axis=1)
            agree, differ = carried[own.argmax(axis=1)], carried[disputed[rows]]
        else:
            right = np.where(own, probabilities[rows], 1 - probabilities[rows])
            support[rows], disputed[rows] = right.min(axis=1), right.argmin(axis=1)
            agree = carried[disputed[rows]] == targets[rows, disputed[rows], None]
            differ = ~agree
        for examples, among in ((example_for, agree), (example_against, differ)):
            nearest = similarities.nearest(among & is_row)
            examples[rows] = np.where(nearest < 0, -1, neighbours[nearest])
    alone = targets[:, training_set.group_counts(training_set.labelled) == 1].sum(axis=1) > 0
    if training_set.multi_label:
        wrong = ~alone & (support < _LEAST_SUPPORT_OF_A_YES_OR_NO)
    else:
        wrong = ~alone & (_probability_of_being_right(support, targets.shape[1]) < 0.5)
    suspects = wrong | (~alone & suspect_rows(probabilities, targets, multi_label=training_set.multi_label))
    return LabelIssues(probabilities, support, disputed, wrong, suspects, alone, example_for, example_against)


def _fit_vote(
    agreement: NeighbourAgreement, training_set: TrainingSet, recalled: np.ndarray
) -> Callable[[Similarities], np.ndarray]:
    """Probabilities from recall and a vote of neighbours, in which a suspect row weighs less each round.

    Ridge scores every unlikely label near 0, so it can't tell a near miss from a label that is far off.
    """
    is_row = agreement.neighbours < training_set.labelled
    rows = agreement.neighbours[is_row]
    votes = training_set.targets[agreement.neighbours].astype(np.float32)
    blocks, targets = list(agreement.compare(rows)), training_set.targets[rows]

    def scores_of(similarities: Similarities) -> np.ndarray:
        return np.stack([*similarities.scores(votes), np.log(recalled[similarities.rows] + 1e-30)], axis=-1)

    probabilities = recalled[rows]
    for _ in range(_ROUNDS):
        trust = _probability_of_being_right(probabilities[targets], targets.shape[1])
        votes[is_row] = targets * trust[:, None]
        scores, trusted = np.concatenate([scores_of(each) for each in blocks]), trust > 0.5
        expected = [_EXPECTED_WEIGHT] * scores.shape[-1]
        fusion = Fusion.fit(scores[trusted], targets[trusted], expected, multi_label=False)
        probabilities = fusion.probabilities(scores)
    return lambda similarities: fusion.probabilities(scores_of(similarities))


def _probability_of_being_right(support: np.ndarray, labels: int) -> np.ndarray:
    """By Bayes' rule, if a wrong label is equally likely to be any other."""
    right = support * (1 - _USUAL_SHARE_WRONG)
    return right / (right + (1 - support) * _USUAL_SHARE_WRONG / (labels - 1))
