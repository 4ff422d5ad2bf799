"""Encoder features that stay in the work folder, so that a text is read once for all runs."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from labelpair.workflows.loading.training_data import Sources, load_training_data
from paircascade.training.data import TrainingData
from paircascade.training.trainer import CascadeTrainer, cascade_trainer
from paircore.io.columns.options import Columns
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.loading import Config, load_settings
from paircore.settings.schema import Settings
from paircore.store.atomic import atomic_file

if TYPE_CHECKING:
    from paircascade.training.feature_extractor import FeatureExtractor


class Shelf:
    """For one training file, since that sets the int8 scales."""

    def __init__(self, folder: Path, extractor: "FeatureExtractor") -> None:
        ways: dict[object, dict[str, np.ndarray]] = {}
        extractor.share_features(ways)
        self._known = {folder / f"{_digest(way)}.npz": known for way, known in ways.items()}
        for path, known in self._known.items():
            if path.exists():
                with np.load(path) as stored:
                    known.update(zip(json.loads(stored["texts"].tobytes()), stored["features"], strict=True))
        self._saved = {path: len(known) for path, known in self._known.items()}

    def save(self) -> None:
        for path, known in self._known.items():
            if len(known) > self._saved[path]:
                texts = np.frombuffer(json.dumps(list(known)).encode(), np.uint8)
                with atomic_file(path) as draft:
                    np.savez(draft, texts=texts, features=np.stack(list(known.values())))
                self._saved[path] = len(known)


@contextmanager
def shelved_trainer(
    sources: Sources, preset: str, folder: Path, config: Config | None = None
) -> Iterator[tuple[CascadeTrainer, TrainingData]]:
    training_data, settings = load_training_data(sources, load_settings(config, preset=preset), SILENT)
    with cascade_trainer(training_data, settings, "auto", SILENT, portable=False) as trainer:
        assert trainer.extractor
        shelf = Shelf(folder, trainer.extractor)
        yield trainer, training_data
        shelf.save()


@dataclass(frozen=True)
class EncodedSet:
    """A training file, and the features that a model trained on it would give any text."""

    training_data: TrainingData
    extractor: "FeatureExtractor"

    @property
    def settings(self) -> Settings:
        return self.extractor.settings

    def features(self, records: Sequence[Record]) -> np.ndarray:
        return np.asarray(self.extractor.features(records, SILENT, 0))


@contextmanager
def shelved_set(train: Path, folder: Path) -> Iterator[EncodedSet]:
    """For simulations on recall alone."""
    recall_alone = {"rerank": {"enabled": False}}
    with shelved_trainer(Sources(train, Columns()), "balanced", folder, recall_alone) as (
        trainer,
        training_data,
    ):
        assert trainer.extractor
        yield EncodedSet(training_data, trainer.extractor)


def _digest(way: object) -> str:
    return hashlib.sha256(repr(way).encode()).hexdigest()[:16]
