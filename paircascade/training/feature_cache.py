"""Encoding each training text once, however many epochs, folds and views read it."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from labelpair_recall.features.views import View
from paircore.errors import SettingsError
from paircore.onnx.text_encoder import TextEncoder, TextFormat
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.methods import ViewSettings
from paircore.settings.schema import EncoderSettings
from pairgen.placeholders import fill
from pairgen.templates import default_prompt, detect_language
from pairtrain.backbones.loading import Backbone

_MOST_BYTES = 12 * 2**30
_SAMPLE = 200
_PADDING = 4
_FEWEST_TEXT_TOKENS = 4


class TextCache:
    """Keys and values take 5 MB for a patent, so they go to a file. Those that don't fit are made again."""

    def __init__(self, encoder: TextEncoder, spill: Path) -> None:
        self.encoder = encoder
        self._spill = spill
        self._room = min(_MOST_BYTES, shutil.disk_usage(spill.parent).free // 2)
        self.known: dict[str, np.ndarray] = {}
        """The features, by text."""
        self._places: dict[str, tuple[int, tuple[int, ...]]] = {}

    def features(self, texts: Sequence[str], advance: Callable[[int], None], *, remember: bool) -> np.ndarray:
        """`remember` is whether their keys and values will be asked for."""
        new = [text for text in dict.fromkeys(texts) if text not in self.known]
        advance(len(texts) - len(new))
        self._encode(new, advance, wanted=False, remember=remember)
        return np.stack([self.known[text] for text in texts])

    def memories(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text: layers × (keys, values) × heads × length × head width."""
        made = self._encode([text for text in texts if text not in self._places], lambda _: None, wanted=True)
        return [made[text] if text in made else self._read(text) for text in texts]

    def _encode(
        self, texts: Sequence[str], advance: Callable[[int], None], *, wanted: bool, remember: bool = True
    ) -> dict[str, np.ndarray]:
        made = {}
        for batch in self.encoder.passes(texts):
            sides = [value.numpy() for value in batch.memory.values()] if remember else []
            for index, (row, length) in enumerate(zip(batch.rows, batch.lengths, strict=True)):
                self.known[texts[row]] = batch.features[index]
                if sides and (wanted or self._room > 0):
                    layers = [
                        (keys[index, ..., :length].swapaxes(1, 2), values[index, :, :length])
                        for keys, values in zip(sides[::2], sides[1::2], strict=True)
                    ]
                    memory = torch.from_numpy(np.array(layers)).half().numpy()  # NumPy's cast is far slower.
                    self._write(texts[row], memory)
                    if wanted:
                        made[texts[row]] = memory
            advance(len(batch.rows))
        return made

    def _write(self, text: str, memory: np.ndarray) -> None:
        if self._room <= 0:
            return
        try:
            with self._spill.open("ab") as file:
                offset = file.tell()
                file.write(memory.data)
        except OSError:  # A full disk only makes training slower.
            self._room = 0
        else:
            self._places[text] = offset, memory.shape
            self._room -= memory.nbytes

    def _read(self, text: str) -> np.ndarray:
        offset, shape = self._places[text]
        return np.memmap(self._spill, np.float16, "c", offset, shape)


def view_format(
    view: ViewSettings, backbone: Backbone, encoder: EncoderSettings, records: Sequence[Record]
) -> TextFormat:
    """The prompt is by default the encoder's or, for another backbone, one in the language that it reads."""
    prompt = view.prompt
    if prompt is None and backbone.name == encoder.backbone:
        prompt = encoder.prompt
    elif prompt is None and backbone.fills_masks:
        sample = [Record("", {"text": text}) for text in sample_texts(view, records)]
        prompt = default_prompt(sample, detect_language(sample))
    most = min(view.max_tokens, backbone.encoder.shape.positions - _PADDING)
    text_format = TextFormat(backbone.tokens, prompt or "", most)
    if most < len(text_format.lead) + _FEWEST_TEXT_TOKENS:
        raise SettingsError(f"The prompt {prompt!r} leaves no room for the text. Raise its `max_tokens`.")
    return text_format


def sample_texts(view: ViewSettings, records: Sequence[Record]) -> list[str]:
    return [fill(view.template, record) for record in records[:: max(1, len(records) // _SAMPLE)]]


class ViewCache:
    def __init__(self, view: View, backbone: Backbone) -> None:
        self.view, self.backbone = view, backbone
        self.known: dict[str, np.ndarray] = {}
        """By the filled template."""

    def features(self, records: Sequence[Record], progress: Progress, title: str) -> np.ndarray:
        texts = [fill(self.view.template, record) for record in records]
        if new := {text: each for text, each in zip(texts, records, strict=True) if text not in self.known}:
            with progress.step(title, len(new)) as advance:
                self.known.update(zip(new, self.view.read(list(new.values()), advance), strict=True))
        return np.stack([self.known[text] for text in texts])
