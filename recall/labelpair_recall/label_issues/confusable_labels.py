"""Pairs of labels that the rows don't tell apart."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from labelpair_recall.shortlist import answers

_FEWEST_ROWS = 4
_LEAST_SHARE_MIXED_UP = 0.2
_MOST_SEPARATION = 0.8
_LEAST_SHARE_TOGETHER = 0.9


@dataclass(frozen=True)
class ConfusablePair:
    """Two labels, by their columns, that are often mixed up or nearly always come together."""

    first: int
    second: int
    rows: int
    """That carry either."""
    mixed_up: int
    """Rows that carry just one of the two, and are taken for the other."""
    together: int
    separation: float | None
    """The area under the ROC curve of one against the other. `None` if they nearly always come together."""


def find_confusable_pairs(
    probabilities: np.ndarray, targets: np.ndarray, *, multi_label: bool
) -> list[ConfusablePair]:
    """From out-of-fold probabilities. The worst pair comes first."""
    from sklearn.metrics import roc_auc_score

    answered, sizes = answers(probabilities, 0.5 if multi_label else None), targets.sum(axis=0)
    carried, taken_for = (sparse.csr_array(each, dtype=np.int32) for each in (targets, answered & ~targets))
    together, mix_ups = carried.T @ carried, carried.T @ taken_for
    found = []
    for first, second in zip(*sparse.triu(together + mix_ups + mix_ups.T, k=1).nonzero(), strict=True):
        both, size = int(together[first, second]), sizes[[first, second]]
        rows, mixed_up = int(size.sum()) - both, np.array([mix_ups[first, second], mix_ups[second, first]])
        if both >= max(_LEAST_SHARE_TOGETHER * rows, _FEWEST_ROWS):
            separation = None
        elif (size - both).min() >= _FEWEST_ROWS and (mixed_up / size).mean() >= _LEAST_SHARE_MIXED_UP:
            apart = targets[:, first] != targets[:, second]
            logs = np.log(probabilities[:, [first, second]][apart] + 1e-300)
            odds = logs[:, 0] - logs[:, 1]
            if (separation := float(roc_auc_score(targets[apart, first], odds))) > _MOST_SEPARATION:
                continue
        else:
            continue
        found.append(ConfusablePair(int(first), int(second), rows, int(mixed_up.sum()), both, separation))
    return sorted(found, key=lambda pair: (pair.separation or 0, pair.first, pair.second))
