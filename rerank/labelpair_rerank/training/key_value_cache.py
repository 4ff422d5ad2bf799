"""The text side of a packed reranker's training, which is the same in every epoch and fold."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from labelpair_rerank.training.cross_encoder import KeyValues
from paircore.onnx.text_encoder import EncodedBatch, TextEncoder

_MOST_BYTES = 12 * 2**30


def keys_and_values(batch: EncodedBatch) -> list[list[torch.Tensor]]:
    """Each layer's two, as texts × longest length × width."""

    def by_text(name: str) -> torch.Tensor:
        flat = torch.from_numpy(batch.memory[name].numpy())
        return flat.unflatten(0, (-1, batch.padded_length))[: len(batch.rows), : batch.lengths.max()]

    layers = sum(name.startswith("keys_") for name in batch.memory)
    return [[by_text(f"keys_{number}"), by_text(f"values_{number}")] for number in range(layers)]


class KeyValueCache:
    """Encodes texts, and keeps every layer's keys and values.

    They take 5 MB for a patent, so they go to a file. Those that don't fit are made again.
    """

    def __init__(self, encoder: TextEncoder, spill: Path) -> None:
        self.encoder = encoder
        self._spill = spill
        self._room = min(_MOST_BYTES, shutil.disk_usage(spill.parent).free // 2)
        self._expected: set[str] = set()
        self._places: dict[str, tuple[int, tuple[int, ...]]] = {}

    def expect(self, texts: Iterable[str]) -> None:
        """Only these texts' keys and values are kept by `encode`."""
        self._expected = set(texts)

    def encode(self, texts: Sequence[str], advance: Callable[[int], None]) -> list[np.ndarray]:
        """The texts' features."""
        features: dict[str, np.ndarray] = {}
        for keep in (True, False):
            for own, batch in self._passes([text for text in texts if (text in self._expected) == keep]):
                features.update(zip(own, batch.features, strict=True))
                if keep and batch.memory and self._room > 0:
                    self._keep(own, batch)
                advance(len(own))
        return [features[text] for text in texts]

    def key_values(self, texts: Sequence[str]) -> tuple[KeyValues, list[int]]:
        """For a batch of texts, with the length of each."""
        made: dict[str, np.ndarray] = {}
        for own, batch in self._passes([text for text in texts if text not in self._places]):
            made |= self._keep(own, batch)
        arrays = [made[text] if text in made else self._read(text) for text in texts]
        (_, sides, _, width), lengths = arrays[0].shape, [each.shape[2] for each in arrays]

        def of_layer(number: int) -> torch.Tensor:
            padded = torch.empty(sides, len(texts), max(lengths), width)
            for row, (array, length) in enumerate(zip(arrays, lengths, strict=True)):
                padded[:, row, :length] = torch.from_numpy(array[number])
                padded[:, row, length:] = 0
            return padded

        return of_layer, lengths

    def _passes(self, texts: Sequence[str]) -> Iterator[tuple[list[str], EncodedBatch]]:
        return (([texts[row] for row in batch.rows], batch) for batch in self.encoder.passes(texts))

    def _keep(self, texts: Sequence[str], batch: EncodedBatch) -> dict[str, np.ndarray]:
        """For each text: layers × (keys, values) × length × width."""
        layers, made = keys_and_values(batch), {}
        for row, (text, length) in enumerate(zip(texts, batch.lengths.tolist(), strict=True)):
            # NumPy's cast to float16 is far slower than torch's.
            own = torch.empty(len(layers), 2, length, layers[0][0].shape[-1], dtype=torch.float16)
            for layer, (keys, values) in zip(own, layers, strict=True):
                layer[0], layer[1] = keys[row, :length], values[row, :length]
            made[text] = own.numpy()
            self._write(text, made[text])
        return made

    def _write(self, text: str, array: np.ndarray) -> None:
        if self._room <= 0:
            return
        try:
            with self._spill.open("ab") as file:
                offset = file.tell()
                file.write(array.data)
        except OSError:  # A full disk only makes training slower.
            self._room = 0
        else:
            self._places[text] = offset, array.shape
            self._room -= array.nbytes

    def _read(self, text: str) -> np.ndarray:
        offset, shape = self._places[text]
        return np.memmap(self._spill, np.float16, "c", offset, shape)
