"""The paired bootstrap: confidence intervals for the difference between two sets of answers."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

Answers = Sequence[Collection[str]]

_DRAWS = 2000
_CELLS_AT_ONCE = 2_000_000
_MIDDLE_95 = (0.025, 0.975)


def paired_intervals(
    truths: Answers, baseline: Answers, rival: Answers, groups: np.ndarray, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """For each metric, a 95% interval of the rival's lead. Both are scored on the same draws of groups."""
    labels = sorted({label for answers in (truths, baseline, rival) for own in answers for label in own})
    first, second = (_Counts(truths, answers, labels) for answers in (baseline, rival))
    group_of_row = np.unique(groups, return_inverse=True)[1]
    count, random = int(group_of_row.max()) + 1, np.random.default_rng(seed)
    step = max(1, _CELLS_AT_ONCE // max(len(truths), len(labels)))
    leads: dict[str, list[float]] = {}
    for start in range(0, _DRAWS, step):
        times = random.multinomial(count, np.full(count, 1 / count), min(step, _DRAWS - start))
        before, after = (each.metrics(times[:, group_of_row].astype(float)) for each in (first, second))
        for name in before:
            leads.setdefault(name, []).extend(after[name] - before[name])
    ends = {name: np.quantile(each, _MIDDLE_95).tolist() for name, each in leads.items()}
    return {name: (low, high) for name, (low, high) in ends.items()}


class _Counts:
    """What a `ConfusionCounts` counts, kept by row."""

    def __init__(self, truths: Answers, answers: Answers, labels: Sequence[str]) -> None:
        true, answered = _indicator_matrix(truths, labels), _indicator_matrix(answers, labels)
        self._right, self._met = true.multiply(answered), true + answered
        self._exact = np.array([set(one) == set(other) for one, other in zip(truths, answers, strict=True)])

    def metrics(self, times: np.ndarray) -> dict[str, np.ndarray]:
        """`times` is draws × rows: how often each row was drawn."""
        right, met = times @ self._right, times @ self._met
        f1_scores = 2 * right / np.maximum(met, 1)
        return {
            "accuracy": times @ self._exact / times.sum(axis=1),
            "micro_f1": 2 * right.sum(axis=1) / np.maximum(met.sum(axis=1), 1),
            "macro_f1": f1_scores.sum(axis=1) / np.maximum((met > 0).sum(axis=1), 1),
        }


def _indicator_matrix(answers: Answers, labels: Sequence[str]) -> sparse.csr_array:
    column = {label: place for place, label in enumerate(labels)}
    places = [column[label] for own in answers for label in own]
    starts = np.cumsum([0, *map(len, answers)])
    return sparse.csr_array((np.ones(len(places)), places, starts), shape=(len(answers), len(labels)))
