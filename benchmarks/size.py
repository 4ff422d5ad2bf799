"""Training on 100,000 rows under 650 labels. No labelled set is this large, so one is made of the batch."""

import json
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair, run_module
from labelpair_recall.features.text_index import TextIndex
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.training_set import TrainingSet
from paircore.io.read.records import read_records
from paircore.records import Record
from paircore.settings.schema import Settings

_ROWS, _LABELS, _FEATURES = 100_000, 650, 2304
_EVERY_TESTED = 20


def fast(data: Path, work: Path) -> Figures:
    """A patent's label is the nearest of 650 others, and a row is spliced from two patents of one label."""
    random = np.random.default_rng(0)
    patents = list(read_records(data / "patents/batch.jsonl.gz", labels="ignore"))
    patents = [patents[row] for row in random.permutation(len(patents))]
    nearest = TextIndex.fit(patents[:_LABELS], Settings(language="zh")).nearest(patents, 1)[0][:, 0]
    nearest[:_LABELS] = np.arange(_LABELS)
    tested = (np.arange(len(patents)) % _EVERY_TESTED == 0) & (np.arange(len(patents)) >= _LABELS)
    members = [np.flatnonzero((nearest == label) & ~tested) for label in range(_LABELS)]
    with (work / "size.jsonl").open("w") as file:
        for number, row in enumerate(np.resize(np.flatnonzero(~tested), _ROWS).tolist()):
            own, other = (
                patents[each].fields["abstract"] for each in (row, random.choice(members[nearest[row]]))
            )
            abstract = f"{own[: len(own) // 2]}{other[len(other) // 2 :]} {number}"
            print(
                json.dumps({**patents[row].fields, "abstract": abstract, "label": int(nearest[row])}),
                file=file,
            )
    with (work / "size-test.jsonl").open("w") as file:
        for row in np.flatnonzero(tested).tolist():
            print(json.dumps({**patents[row].fields, "label": int(nearest[row])}), file=file)
    run = labelpair("train", work / "size.jsonl", "-o", work / "size", "--preset", "fast")
    report = json.loads(labelpair("evaluate", work / "size", work / "size-test.jsonl", "--json").output)
    return run.cost | {"accuracy_on_unseen_patents": report["accuracy"]}


def encoder_solver(data: Path, work: Path) -> Figures:
    """On made-up features of BERT-base's size, since encoding the rows would take an hour."""
    run = run_module("benchmarks.size")
    return run.cost | {"held_out_accuracy": float(run.output)}


def _solve() -> None:
    random = np.random.default_rng(0)
    labels = random.integers(_LABELS, size=_ROWS)
    encoded = random.standard_normal((_ROWS, _FEATURES), dtype=np.float32)
    encoded += (0.1 * random.standard_normal((_LABELS, _FEATURES), dtype=np.float32))[labels]
    targets = labels[:, None] == np.arange(_LABELS)
    training_set = TrainingSet([Record("", {})] * _ROWS, targets, np.arange(_ROWS), False, _ROWS)
    _, held_out = EncoderScorer.cross_fit(training_set, encoded, Settings())
    print((held_out.argmax(axis=1) == labels).mean())


if __name__ == "__main__":
    _solve()
