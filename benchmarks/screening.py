"""What the screens of methods share: scores that are worked out once, and their lead over a baseline's."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.accuracy import Figures
from paircore.bootstrap import paired_intervals
from paircore.labels import LabelSet
from paircore.metrics import ConfusionCounts
from paircore.records import Record
from paircore.splits import group_numbers
from paircore.store.atomic import atomic_file

if TYPE_CHECKING:
    from paircascade.training.classifiers import ClassifierTrainer


def kept(
    path: Path, make: Callable[[], np.ndarray], prepare: Callable[[], object] = lambda: None
) -> tuple[np.ndarray, float]:
    """What `make` gives, and its seconds."""
    if not path.exists():
        prepare()
        started, values = time.process_time(), make()
        with atomic_file(path) as draft:
            np.savez(draft, values=values, seconds=time.process_time() - started)
    with np.load(path) as stored:
        return stored["values"], float(stored["seconds"])


def read_rows(trainer: "ClassifierTrainer", records: Sequence[Record]) -> None:
    """Through the frozen layers, which all methods share, so that the first does not pay for it."""
    for sequence in trainer.format.sequences(trainer.texts(records)):
        trainer.frozen_layers([sequence])


def against(records: Sequence[Record], labels: LabelSet, baseline: np.ndarray, scores: np.ndarray) -> Figures:
    truths, ids = [record.labels or () for record in records], labels.ids
    before, after = ([[ids[at]] for at in each.argmax(axis=1)] for each in (baseline, scores))
    lead = paired_intervals(truths, before, after, group_numbers(records))
    return ConfusionCounts.of(truths, after).summary() | {"lead": lead}
