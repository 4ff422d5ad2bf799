"""Training sets whose encoder features are kept in the work folder, for simulations on recall alone."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labelpair.workflows.intake import Sources, take_in
from paircore.atomic import atomic_file
from paircore.config import load_settings
from paircore.files.columns import Columns
from paircore.progress import SILENT
from paircore.records import Record
from pairgen.templates import render
from rerank.training import cascade_trainer


class EncodedSet:
    """A training file, and the features that a model trained on it would give any text."""

    def __init__(self, train: Path, work: Path) -> None:
        recall_alone = load_settings({"rerank": {"enabled": False}})
        self.material, self.settings = take_in(Sources(train, Columns()), recall_alone, SILENT)
        self._path = work / "features" / f"{train.parent.name}.npz"
        self._known: dict[str, np.ndarray] = {}
        if self._path.exists():
            with np.load(self._path) as stored:
                self._known = dict(zip(stored["keys"].tolist(), stored["features"], strict=True))

    def features(self, records: Sequence[Record]) -> np.ndarray:
        keys = [hashlib.sha256(render(record).encode()).hexdigest()[:20] for record in records]
        if new := {key: record for key, record in zip(keys, records, strict=True) if key not in self._known}:
            with cascade_trainer(self.material, self.settings, "auto", SILENT, portable=False) as trainer:
                assert trainer.bench
                encoded = trainer.bench.features(list(new.values()), SILENT)
            assert encoded is not None
            self._known |= zip(new, encoded, strict=True)
            with atomic_file(self._path) as draft:
                np.savez(draft, keys=list(self._known), features=np.stack(list(self._known.values())))
        return np.stack([self._known[key] for key in keys])
