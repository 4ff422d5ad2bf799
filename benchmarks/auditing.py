"""How many labels swapped at random the audit ranks at the top."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.shelf import EncodedSet, shelved_set
from recall.doubts import find_doubts
from recall.scorer import Lessons

_SHARE_SWAPPED = 0.1
_SEEDS = 10


def auditing(data: Path, work: Path) -> Figures:
    with shelved_set(data / "banking77/train_10.csv", work / "shelf/banking77-10") as encoded_set:
        return {
            preset: _mean(
                [_one_trial(encoded_set, seed, with_encoder=preset != "fast") for seed in range(_SEEDS)]
            )
            for preset in ("balanced", "fast")
        }


def _one_trial(encoded_set: EncodedSet, seed: int, *, with_encoder: bool) -> dict[str, float]:
    records, labels = list(encoded_set.material.records), encoded_set.material.labels
    random = np.random.default_rng(seed)
    swapped = random.choice(len(records), round(len(records) * _SHARE_SWAPPED), replace=False).tolist()
    for row in swapped:
        others = [label for label in labels.ids if label not in (records[row].labels or ())]
        records[row] = replace(records[row], labels=(others[random.integers(len(others))],))
    lessons = Lessons.gather(records, labels, multi_label=False)
    encoded = encoded_set.features(lessons.records) if with_encoder else None
    doubts = find_doubts(lessons, encoded, encoded_set.settings)
    truths = labels.targets(encoded_set.material.records)
    return {
        "swaps_in_top_tenth": float(np.isin(swapped, doubts.ranking[: len(swapped)]).mean()),
        **_hits("probably_wrong", doubts.probably_wrong, swapped),
        **_hits("suspect", doubts.suspects, swapped),
        "likelier_label_is_the_old_one": float(truths[swapped, doubts.disputed[swapped]].mean()),
    }


def _hits(name: str, flagged: np.ndarray, swapped: list[int]) -> dict[str, float]:
    found = int(flagged[swapped].sum())
    return {f"{name}_recall": found / len(swapped), f"{name}_precision": found / max(int(flagged.sum()), 1)}


def _mean(trials: list[dict[str, float]]) -> Figures:
    shares = [trial["swaps_in_top_tenth"] for trial in trials]
    means = {name: fmean(trial[name] for trial in trials) for name in trials[0]}
    return means | {"worst_seed": min(shares), "best_seed": max(shares)}
