"""The encoder features that a model folder keeps, so that no text of its own is read twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelpair_recall.features.views import View, read_features
from labelpair_recall.scorers.base import TrainingSet
from labelpair_recall.scorers.encoder import EncoderScorer
from paircascade.storage.load import load_encoders
from paircascade.storage.save import POOL_FEATURES, read_labels, read_pool, read_training_rows
from paircore.onnx.text_encoder import TextEncoder
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Precision
from paircore.store.model_folder import ModelFolder
from pairgen.placeholders import fill
from pairgen.templates import render

FEATURE_SOURCES = "feature_sources"
"""The manifest's key for what made the features: the encoder and then each view, as their columns lie."""


@dataclass(frozen=True)
class FeatureSource:
    """All that decides a text's features. Only a model with an equal source may reuse them."""

    backbone_checksum: str
    precision: Precision
    prompt: str
    max_tokens: int
    template: str | None
    """A view's. The encoder reads the whole record."""
    windows: int
    width: int

    def text_of(self, record: Record) -> str:
        return render(record) if self.template is None else fill(self.template, record)


def has_encoder(folder: ModelFolder) -> bool:
    return any(scorer["type"] == EncoderScorer.kind for scorer in folder.manifest["scorers"])


def reusable_features(
    folder: ModelFolder, wanted: Sequence[FeatureSource]
) -> dict[FeatureSource, dict[str, np.ndarray]]:
    """The features of each wanted source that the folder records too, by the text as it reads it."""
    sources = [FeatureSource(**entry) for entry in folder.manifest.get(FEATURE_SOURCES, ())]
    if not set(sources) & set(wanted):
        return {}
    rows, found, start = _stored_rows(folder), {}, 0
    for source in sources:
        if source in wanted:
            found[source] = {
                source.text_of(record): own[start : start + source.width] for record, own in rows
            }
        start += source.width
    return found


def _stored_rows(folder: ModelFolder) -> list[tuple[Record, np.ndarray]]:
    if not has_encoder(folder):
        return []
    training_set = TrainingSet.gather(read_training_rows(folder), read_labels(folder), multi_label=False)
    # Those of guessed rows may follow the lessons'.
    features = folder.arrays(f"{EncoderScorer.kind}.safetensors")["features"][: len(training_set.records)]
    rows = list(zip(training_set.records, features, strict=True))
    if POOL_FEATURES in folder.names:
        rows += zip(read_pool(folder), folder.arrays(POOL_FEATURES)["features"], strict=True)
    return rows


class FolderFeatures:
    """The stored features and, for new texts, those of the folder's graph. Needs no torch."""

    def __init__(self, folder: ModelFolder, device: str) -> None:
        self._folder = folder
        self._device = device
        self._known = {self._key(record): own for record, own in _stored_rows(folder)}

    def features(
        self, records: Sequence[Record], progress: Progress, remembered: int | None = None
    ) -> np.ndarray | None:
        if not has_encoder(self._folder):
            return None
        texts = [self._key(record) for record in records]
        if new := {text: each for text, each in zip(texts, records, strict=True) if text not in self._known}:
            with progress.step("Reading the texts", len(new)) as advance:
                found = read_features(*self._encoders, list(new.values()), advance)
            self._known |= zip(new, found, strict=True)
        return np.stack([self._known[text] for text in texts])

    def _key(self, record: Record) -> object:
        """A view reads fields by name, so the same text in other fields has other features."""
        return tuple(record.fields.items()) if "views" in self._folder.manifest else render(record)

    @cached_property
    def _encoders(self) -> tuple[TextEncoder, list[View]]:
        return load_encoders(self._folder, self._device)
