"""What unlabelled texts add: simulated on cached features with recall alone, and on the whole cascade."""

import json
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import accuracy
from benchmarks.accuracy import Figures, train_and_test
from benchmarks.cached_features import EncodedSet, cached_set
from benchmarks.commands import labelpair
from labelpair.workflows.cv.cross_validation import make_folds
from labelpair.workflows.loading.pool import load_pool, read_unlabelled
from labelpair_recall.model import fit_recall
from labelpair_recall.semi_supervised.final_fit import final_recall
from labelpair_recall.semi_supervised.pool import working_set
from labelpair_recall.semi_supervised.self_training import SelfTraining
from labelpair_recall.training_set import TrainingSet
from paircore.io.columns.options import Columns
from paircore.metrics import ConfusionCounts
from paircore.progress import SILENT
from paircore.settings.schema import UnlabeledSettings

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
    with cached_set(data / "patents/train.json", work / "features/patents") as encoded_set:
        return {
            name: _simulate(encoded_set, data / "patents/unlabeled.jsonl", methods=own)
            for name, own in _METHODS.items()
        }


def foreign_pool(data: Path, work: Path) -> Figures:
    pool = data / "csldcp/unlabeled.json"
    with cached_set(data / "patents/train.json", work / "features/patents") as encoded_set:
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
    training_data, tally = encoded_set.training_data, ConfusionCounts()
    settings = encoded_set.settings.model_copy(update={"unlabeled": UnlabeledSettings(**options)})
    whole_pool = load_pool(read_unlabelled([pool_file], Columns(), SILENT), training_data, settings, SILENT)
    folds = make_folds(training_data, _FOLDS, settings.seed)
    for fold in range(_FOLDS):
        records, tested = (
            list(compress(training_data.records, mask)) for mask in (folds != fold, folds == fold)
        )
        training_set = TrainingSet.gather(records, training_data.labels, multi_label=False)
        if settings.unlabeled.methods and (pool := working_set(whole_pool, records, settings)):
            training = SelfTraining(
                training_set, pool, encoded_set.features([*training_set.records, *pool]), settings
            )
            training.run(SILENT)
            recall, *_ = final_recall(training)
        else:
            recall, _ = fit_recall(training_set, encoded_set.features(training_set.records), settings)
        probabilities = recall.probabilities(tested, encoded_set.features(tested))
        for record, column in zip(tested, np.argmax(probabilities, axis=1).tolist(), strict=True):
            tally.add(record.labels or (), [training_data.labels.ids[column]])
    return tally.summary()
