"""How far the other rows bear out each row's labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from paircore.settings import Settings
from recall.confident import suspect_rows
from recall.fusion import Fusion
from recall.model import fit_recall
from recall.scorer import Lessons
from recall.witnesses import Jury, Likeness

_ROUNDS = 3
_USUAL_SHARE_WRONG = 0.1
_EXPECTED_WEIGHT = 0.7
_LEAST_SUPPORT_OF_A_YES_OR_NO = 0.02


@dataclass(frozen=True)
class Doubts:
    """Each array has an entry for each of the user's rows."""

    chances: np.ndarray
    """Rows × labels, judged without the row's group."""
    support: np.ndarray
    """The chance of the row's label. With several labels, that of its least likely yes or no."""
    disputed: np.ndarray
    """The label of that yes or no. With one label, the likeliest other one."""
    probably_wrong: np.ndarray
    suspects: np.ndarray
    """Those rows, and the wider circle that confident learning draws."""
    alone: np.ndarray
    """Whether the row has a label that no row outside its group has. Such a row is never accused."""
    example_for: np.ndarray
    """The nearest row that is labelled the same way, or -1."""
    example_against: np.ndarray

    @property
    def ranking(self) -> np.ndarray:
        """The rows, most doubtful first."""
        return np.argsort(self.support, kind="stable")


def find_doubts(lessons: Lessons, encoded: np.ndarray | None, settings: Settings) -> Doubts:
    recall, evidence = fit_recall(lessons, encoded, settings)
    chances, targets = recall.fusion.chances(evidence), lessons.targets[: lessons.labelled]
    jury = Jury(lessons, recall, settings.seed)
    witnesses = jury.witnesses
    sharpen = None if lessons.multi_label else _fit_vote(jury, lessons, chances)
    support = np.zeros(len(targets))
    disputed, example_for, example_against = np.zeros((3, len(targets)), dtype=np.int64)
    # What a label table says is no row that the user could look up.
    is_row, carried = witnesses < lessons.labelled, lessons.targets[witnesses].T
    for likeness in jury.compare(np.arange(len(targets))):
        rows, own = likeness.rows, targets[likeness.rows]
        if sharpen:
            chances[rows] = sharpen(likeness)
            support[rows], disputed[rows] = (
                chances[rows][own],
                np.where(own, -1, chances[rows]).argmax(axis=1),
            )
            agree, differ = carried[own.argmax(axis=1)], carried[disputed[rows]]
        else:
            agreement = np.where(own, chances[rows], 1 - chances[rows])
            support[rows], disputed[rows] = agreement.min(axis=1), agreement.argmin(axis=1)
            agree = carried[disputed[rows]] == targets[rows, disputed[rows], None]
            differ = ~agree
        for examples, among in ((example_for, agree), (example_against, differ)):
            nearest = likeness.nearest(among & is_row)
            examples[rows] = np.where(nearest < 0, -1, witnesses[nearest])
    groups = lessons.groups[: lessons.labelled]
    alone = targets[:, [len(np.unique(groups[carries])) == 1 for carries in targets.T]].sum(axis=1) > 0
    if lessons.multi_label:
        wrong = ~alone & (support < _LEAST_SUPPORT_OF_A_YES_OR_NO)
    else:
        wrong = ~alone & (_chance_of_being_right(support, targets.shape[1]) < 0.5)
    suspects = wrong | (~alone & suspect_rows(chances, targets, multi_label=lessons.multi_label))
    return Doubts(chances, support, disputed, wrong, suspects, alone, example_for, example_against)


def _fit_vote(jury: Jury, lessons: Lessons, recalled: np.ndarray) -> Callable[[Likeness], np.ndarray]:
    """Chances from recall and a vote of neighbours, in which a doubtful row has less say each round.

    Ridge scores every unlikely label near 0, so it can't tell a near miss from a label that is far off.
    """
    is_row = jury.witnesses < lessons.labelled
    rows, votes = jury.witnesses[is_row], lessons.targets[jury.witnesses].astype(np.float32)
    blocks, targets = list(jury.compare(rows)), lessons.targets[rows]

    def evidence_of(likeness: Likeness) -> np.ndarray:
        return np.stack([*likeness.evidence(votes), np.log(recalled[likeness.rows] + 1e-30)], axis=-1)

    chances = recalled[rows]
    for _ in range(_ROUNDS):
        trust = _chance_of_being_right(chances[targets], targets.shape[1])
        votes[is_row] = targets * trust[:, None]
        evidence, trusted = np.concatenate([evidence_of(each) for each in blocks]), trust > 0.5
        expected = [_EXPECTED_WEIGHT] * evidence.shape[-1]
        fusion = Fusion.fit(evidence[trusted], targets[trusted], expected, multi_label=False)
        chances = fusion.chances(evidence)
    return lambda likeness: fusion.chances(evidence_of(likeness))


def _chance_of_being_right(support: np.ndarray, labels: int) -> np.ndarray:
    """By Bayes' rule, if a slip lands on any other label alike."""
    right = support * (1 - _USUAL_SHARE_WRONG)
    return right / (right + (1 - support) * _USUAL_SHARE_WRONG / (labels - 1))
