"""The folds that a comparison has finished, kept so that it can go on after a kill or with more settings."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from paircore.atomic import atomic_file
from paircore.settings import Settings
from rerank.material import Material


@dataclass(frozen=True)
class FoldResult:
    answers: list[list[str]]
    """For the fold's tested rows, in order."""
    training_seconds: float
    predicting_seconds: float


class FinishedFolds:
    """A file's name is a digest of all that its result depends on, so a stale one is never found."""

    def __init__(
        self, folder: Path, material: Material, settings: Settings, fold_of_row: np.ndarray, device: str
    ) -> None:
        digest = hashlib.sha256()
        for part in (version("labelpair"), device, fold_of_row.tolist(), *_inputs(material, settings)):
            digest.update(repr(part).encode())
        self._folder, self._stem = folder, digest.hexdigest()[:24]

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


def _inputs(material: Material, settings: Settings) -> Iterator[object]:
    yield settings.model_dump_json()
    pairs = (material.pairs.train, material.pairs.dev) if material.pairs else ()
    parts: tuple[Iterable[object], ...] = (material.records, material.dev, material.pool, *pairs)
    for part in (*parts, material.labels.by_id.values()):
        yield from part
        yield None
    words = settings.profiles.user_dictionary, settings.profiles.stop_words
    backbones = settings.encoder.backbone, settings.rerank.backbone
    for path in [Path(str(name)) for name in (*words, *backbones) if name]:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        yield [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
