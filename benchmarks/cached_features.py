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

NO_RERANKER = {"rerank": {"enabled": False}}


@contextmanager
def cached_trainer(
    sources: Sources, preset: str, folder: Path, config: Config | None = None
) -> Iterator[tuple[CascadeTrainer, TrainingData]]:
    """`folder` is for one training file, since that sets the int8 scales."""
    training_data, settings = load_training_data(sources, load_settings(config, preset=preset), SILENT)
    with cascade_trainer(training_data, settings, "auto", SILENT, portable=False) as trainer:
        assert trainer.extractor
        trainer.extractor.share_features({})  # So that equal views have one file.
        files = {
            folder / f"{hashlib.sha256(repr(source).encode()).hexdigest()[:16]}.npz": cache.known
            for source, cache in trainer.extractor.caches
        }
        for path in filter(Path.exists, files):
            with np.load(path) as stored:
                files[path] |= zip(json.loads(stored["texts"].tobytes()), stored["features"], strict=True)
        sizes = {path: len(known) for path, known in files.items()}
        yield trainer, training_data
        for path, known in files.items():
            if len(known) > sizes[path]:
                texts = np.frombuffer(json.dumps(list(known)).encode(), np.uint8)
                with atomic_file(path) as draft:
                    np.savez(draft, texts=texts, features=np.stack(list(known.values())))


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
def cached_set(train: Path, folder: Path) -> Iterator[EncodedSet]:
    """For simulations on recall alone."""
    sources, recall_alone = (
        Sources(train, Columns()),
        NO_RERANKER | {"encoder": {"titles_first": False}},
    )
    with cached_trainer(sources, "balanced", folder, recall_alone) as (trainer, training_data):
        assert trainer.extractor
        yield EncodedSet(training_data, trainer.extractor)
