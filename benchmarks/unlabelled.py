"""What unlabelled texts add: simulated on cached features with recall alone, and on the whole cascade."""

import json
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import accuracy
from benchmarks.accuracy import Figures, train_and_test
from benchmarks.commands import labelpair
from benchmarks.shelf import EncodedSet, shelved_set
from labelpair.workflows.cross_validation import make_folds
from labelpair.workflows.pool import take_in_pool
from paircore.files.columns import Columns
from paircore.metrics import Tally
from paircore.progress import SILENT
from paircore.settings import UnlabeledSettings
from recall.model import fit_recall
from recall.pool import working_set
from recall.pool_learning import graduated_recall
from recall.scorer import Lessons
from recall.self_training import SelfTraining

_FOLDS = 5
_METHODS = {
    "none": (),
    "self-training": ("self-training",),
    "propagation": ("propagation",),
    "enlarge": ("enlarge",),
    "neighbourhood": ("neighbourhood",),
    "default": UnlabeledSettings().methods,
}


def methods(data: Path, work: Path) -> Figures:
    with shelved_set(data / "patents/train.json", work / "shelf/patents") as encoded_set:
        return {
            name: _simulate(encoded_set, data / "patents/unlabeled.jsonl", methods=own)
            for name, own in _METHODS.items()
        }


def foreign_pool(data: Path, work: Path) -> Figures:
    pool = data / "csldcp/unlabeled.json"
    with shelved_set(data / "patents/train.json", work / "shelf/patents") as encoded_set:
        return {
            "default": _simulate(encoded_set, pool),
            "forced": _simulate(encoded_set, pool, least_kinship=0),
        }


def patents(data: Path, work: Path, preset: str) -> Figures:
    return accuracy.patents(data, work, "--unlabeled", data / "patents/unlabeled.jsonl", preset=preset)


def csldcp(data: Path, work: Path) -> Figures:
    train, test, pool = (data / f"csldcp/{name}.json" for name in ("train", "test", "unlabeled"))
    return train_and_test(work / "csldcp-unlabeled", train, test, "--unlabeled", pool, device="auto")


def large_pool(data: Path, work: Path) -> Figures:
    """For its memory. Short readings and a short tuning save time, and change the size of no kernel."""
    train, pool, settings = data / "patents/train.json", data / "patents/batch.jsonl.gz", work / "short.toml"
    settings.write_text("[encoder]\nmax_tokens = 32\n[rerank]\ntoken_budget = 5000\n")
    run = labelpair("train", train, "--unlabeled", pool, "-o", work / "large-pool", "--config", settings)
    return run.cost | {"rounds": json.loads((work / "large-pool/manifest.json").read_bytes())["rounds"]}


def _simulate(encoded_set: EncodedSet, pool_file: Path, **options: Any) -> Figures:
    material, tally = encoded_set.material, Tally()
    settings = encoded_set.settings.model_copy(update={"unlabeled": UnlabeledSettings(**options)})
    whole_pool = take_in_pool(pool_file, Columns(), material, settings, SILENT)
    folds = make_folds(material, _FOLDS, settings.seed)
    for fold in range(_FOLDS):
        records, tested = (list(compress(material.records, mask)) for mask in (folds != fold, folds == fold))
        lessons = Lessons.gather(records, material.labels, multi_label=False)
        if settings.unlabeled.methods and (pool := working_set(whole_pool, records, settings)):
            training = SelfTraining(lessons, pool, encoded_set.features([*lessons.records, *pool]), settings)
            training.run(SILENT)
            recall, _ = graduated_recall(training)
        else:
            recall, _ = fit_recall(lessons, encoded_set.features(lessons.records), settings)
        chances = recall.chances(tested, encoded_set.features(tested))
        for record, column in zip(tested, np.argmax(chances, axis=1).tolist(), strict=True):
            tally.add(record.labels or (), [material.labels.ids[column]])
    return tally.summary()
