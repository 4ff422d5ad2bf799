"""The encoder features that a model folder keeps, so that no text of its own is read twice."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from paircore.model_folder import ModelFolder
from paircore.progress import Progress
from paircore.records import Record
from paircore.text_encoder import TextEncoder
from pairgen.templates import render
from recall.encoder import EncoderScorer
from recall.scorer import Lessons
from recall.views import View, read_features
from rerank.storage import load_encoders, read_labels, read_training_rows
from rerank.stored_pool import POOL_FEATURES, read_pool


def has_encoder(folder: ModelFolder) -> bool:
    return any(scorer["type"] == EncoderScorer.kind for scorer in folder.manifest["scorers"])


def stored_features(folder: ModelFolder) -> dict[str, np.ndarray]:
    """By the text as the encoder reads it."""
    if not has_encoder(folder):
        return {}
    lessons = Lessons.gather(read_training_rows(folder), read_labels(folder), multi_label=False)
    # Those of guessed rows may follow the lessons'.
    features = folder.arrays(f"{EncoderScorer.kind}.safetensors")["features"][: len(lessons.records)]
    known = dict(zip(map(render, lessons.records), features, strict=True))
    if POOL_FEATURES in folder.names:
        known |= zip(map(render, read_pool(folder)), folder.arrays(POOL_FEATURES)["features"], strict=True)
    return known


class FolderFeatures:
    """The stored features and, for new texts, those of the folder's graph. Needs no torch."""

    def __init__(self, folder: ModelFolder, device: str) -> None:
        self._folder = folder
        self._device = device
        self._known = stored_features(folder)

    def features(
        self, records: Sequence[Record], progress: Progress, remembered: int | None = None
    ) -> np.ndarray | None:
        if not has_encoder(self._folder):
            return None
        texts = [render(record) for record in records]
        if new := {text: each for text, each in zip(texts, records, strict=True) if text not in self._known}:
            with progress.step("Reading the texts", len(new)) as advance:
                found = read_features(*self._encoders, list(new.values()), advance)
            self._known |= zip(new, found, strict=True)
        return np.stack([self._known[text] for text in texts])

    @cached_property
    def _encoders(self) -> tuple[TextEncoder, list[View]]:
        return load_encoders(self._folder, self._device)
