"""How many labels `suggest` saves, in a simulation on recall alone where the data set's labels answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.cached_features import EncodedSet, cached_set
from benchmarks.commands import labelpair
from labelpair_recall.active_learning.batches import mixed_batch
from labelpair_recall.active_learning.diversity import embed_texts
from labelpair_recall.active_learning.selection import EncodedPool, Learner
from labelpair_recall.active_learning.uncertainty import Strategy
from labelpair_recall.model import fit_recall
from labelpair_recall.training_set import TrainingSet
from paircore.io.read.records import read_records
from paircore.labels import LabelSet
from paircore.records import Record

_SEEDS = (0, 1, 2)
_ROUND = 100
_MOST_SUGGESTED = 1_200
_RANDOM = 1_500


@dataclass(frozen=True)
class _Simulation:
    encoded: EncodedSet
    pool: EncodedPool
    test: list[Record]
    seed: int

    def learn(self, rows: np.ndarray) -> tuple[Learner, float]:
        """A model that knows only the labels of these rows, and its accuracy."""
        known = self.pool.part(rows)
        met = {label for record in known.records for label in record.labels or ()}
        labels = LabelSet(label for label in self.encoded.training_data.labels if label.id in met)
        training_set = TrainingSet.gather(known.records, labels, multi_label=False)
        recall, _ = fit_recall(
            training_set, self.encoded.features(training_set.records), self.encoded.settings
        )
        test = self.encoded.features(self.test)
        scores = np.stack([scorer.score(self.test, test) for scorer in recall.scorers], axis=-1)
        best = recall.fusion.probabilities(scores).argmax(axis=1)
        right = [record.labels == (labels.ids[at],) for record, at in zip(self.test, best, strict=True)]
        return Learner(recall, labels.targets(known.records), known.embeddings), float(np.mean(right))

    def at_random(self) -> list[float]:
        order = np.random.default_rng(self.seed).permutation(len(self.pool.records))
        return [self.learn(order[:size])[1] for size in range(_ROUND, _RANDOM + 1, _ROUND)]

    def suggested(self, strategy: Strategy) -> list[float]:
        rows, learner, curve = np.zeros(0, dtype=np.int64), None, []
        row_of = {record.id: row for row, record in enumerate(self.pool.records)}
        while len(rows) < _MOST_SUGGESTED:
            rest = np.setdiff1d(np.arange(len(self.pool.records)), rows)
            batch = mixed_batch(self.pool.part(rest), learner, _ROUND, strategy, self.seed)
            rows = np.append(rows, [row_of[record.id] for record in batch.records])
            learner, accuracy = self.learn(rows)
            curve.append(accuracy)
        return curve


def banking77(data: Path, work: Path) -> Figures:
    """Also draws the curves, into the work folder."""
    folder = data / "banking77"
    records, test = (list(read_records(folder / name)) for name in ("train.csv", "test.csv"))
    with cached_set(folder / "train_10.csv", work / "features/banking77-10") as encoded:
        features = encoded.features(records)
        runs = [
            _Simulation(
                encoded, EncodedPool(records, features, embed_texts(records, features, seed)), test, seed
            )
            for seed in _SEEDS
        ]
        by_seed = {"random": [run.at_random() for run in runs]}
        by_seed |= {strategy: [run.suggested(strategy) for run in runs] for strategy in get_args(Strategy)}
    curves = {name: np.mean(each, axis=0).tolist() for name, each in by_seed.items()}
    goal = curves["random"][-1]
    _plot(curves, goal, work / "labelling-curves.png")
    return {
        "accuracy_to_match": goal,
        "labels_needed": {name: _needed(curve, goal) for name, curve in curves.items()},
        "labels_needed_by_seed": {
            name: [_needed(one, goal) for one in each] for name, each in by_seed.items()
        },
        "curves": curves,
    }


def whole_pool(data: Path, work: Path) -> Figures:
    """The time and memory of one choice from the large batch, with a `fast` model and with none."""
    model, pool = work / "labelling-fast", data / "patents/batch.jsonl.gz"
    labelpair("train", data / "patents/train.json", "-o", model, "--preset", "fast")
    options = ("-n", 500, "-o", work / "next.xlsx")
    return {
        "fast": labelpair("suggest", model, pool, "--strategy", "committee", *options).cost,
        "cold": labelpair("suggest", pool, "--preset", "fast", *options).cost,
    }


def _needed(curve: Sequence[float], goal: float) -> int | None:
    """The labels at the end of the first round that reaches the goal."""
    return next((_ROUND * number for number, accuracy in enumerate(curve, 1) if accuracy >= goal), None)


def _plot(curves: dict[str, list[float]], goal: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, curve), marker in zip(curves.items(), "xos^", strict=True):
        sizes = _ROUND * np.arange(1, len(curve) + 1)
        axes.plot(
            sizes, curve, marker=marker, markersize=4, label=name, color="grey" if name == "random" else None
        )
    axes.axhline(goal, color="grey", linestyle=":", label=f"{_RANDOM:,} random labels")
    title = f"Banking77, rounds of {_ROUND} from a cold start, mean of {len(_SEEDS)} seeds"
    axes.set(title=title, xlabel="Labelled texts", ylabel="Test accuracy of recall")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
