"""The folds that a comparison has finished, kept so that it can go on after a kill or with more settings."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from paircore.atomic import atomic_file
from paircore.settings import Settings
from rerank.fingerprint import fingerprint
from rerank.material import Material


@dataclass(frozen=True)
class FoldResult:
    answers: list[list[str]]
    """For the fold's tested rows, in order."""
    training_seconds: float
    predicting_seconds: float


class FinishedFolds:
    def __init__(
        self, folder: Path, material: Material, settings: Settings, fold_of_row: np.ndarray, device: str
    ) -> None:
        self._folder, self._stem = folder, fingerprint(material, settings, device, fold_of_row.tolist())

    def read(self, fold: int) -> FoldResult | None:
        try:
            return FoldResult(**json.loads(self._path(fold).read_bytes()))
        except (OSError, ValueError, TypeError):  # A damaged one is simply run again.
            return None

    def write(self, fold: int, result: FoldResult) -> None:
        with atomic_file(self._path(fold)) as draft:
            draft.write_text(json.dumps(asdict(result)), encoding="utf-8")

    def _path(self, fold: int) -> Path:
        return self._folder / f"{self._stem}-{fold + 1}.json"
