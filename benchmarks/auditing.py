"""How many labels swapped at random the audit ranks at the top."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.cached_features import EncodedSet, cached_set
from labelpair_recall.label_issues.ranking import find_label_issues
from labelpair_recall.training_set import TrainingSet

_SHARE_SWAPPED = 0.1
_SEEDS = 10


def auditing(data: Path, work: Path) -> Figures:
    with cached_set(data / "banking77/train_10.csv", work / "features/banking77-10") as encoded_set:
        return {
            preset: _mean(
                [_one_trial(encoded_set, seed, with_encoder=preset != "fast") for seed in range(_SEEDS)]
            )
            for preset in ("balanced", "fast")
        }


def _one_trial(encoded_set: EncodedSet, seed: int, *, with_encoder: bool) -> dict[str, float]:
    records, labels = list(encoded_set.training_data.records), encoded_set.training_data.labels
    random = np.random.default_rng(seed)
    swapped = random.choice(len(records), round(len(records) * _SHARE_SWAPPED), replace=False).tolist()
    for row in swapped:
        others = [label for label in labels.ids if label not in (records[row].labels or ())]
        records[row] = replace(records[row], labels=(others[random.integers(len(others))],))
    training_set = TrainingSet.gather(records, labels, multi_label=False)
    encoded = encoded_set.features(training_set.records) if with_encoder else None
    issues = find_label_issues(training_set, encoded, encoded_set.settings)
    truths = labels.targets(encoded_set.training_data.records)
    return {
        "swaps_in_top_tenth": float(np.isin(swapped, issues.ranking[: len(swapped)]).mean()),
        **_hits("probably_wrong", issues.probably_wrong, swapped),
        **_hits("suspect", issues.suspects, swapped),
        "likelier_label_is_the_old_one": float(truths[swapped, issues.disputed[swapped]].mean()),
    }


def _hits(name: str, flagged: np.ndarray, swapped: list[int]) -> dict[str, float]:
    found = int(flagged[swapped].sum())
    return {f"{name}_recall": found / len(swapped), f"{name}_precision": found / max(int(flagged.sum()), 1)}


def _mean(trials: list[dict[str, float]]) -> Figures:
    shares = [trial["swaps_in_top_tenth"] for trial in trials]
    means = {name: fmean(trial[name] for trial in trials) for name in trials[0]}
    return means | {"worst_seed": min(shares), "best_seed": max(shares)}
