"""The frozen lower layers. They read each text once, for all epochs and folds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paircore.onnx.shapes import pad
from pairtrain.backbones.encoder import Encoder
from pairtrain.loop import autocast

_MOST_BYTES_KEPT = 2 * 2**30


class Stemmed(NamedTuple):
    states: Tensor
    """Texts × tokens × width, as they leave the stem."""
    mask: Tensor
    bias: Tensor
    trail: Tensor
    """Texts × the stem's layers × places × width."""


class Stem:
    def __init__(self, encoder: Encoder, layers: int, places: Sequence[int], device: torch.device) -> None:
        """`places` are the tokens whose states a head reads."""
        self.encoder = encoder.tunable_copy(0).to(device)
        self.layers, self.places, self.device = layers, list(places), device
        self._kept: dict[tuple[int, ...], tuple[Tensor, Tensor]] = {}
        self._room = _MOST_BYTES_KEPT
        self._exact = False

    @contextmanager
    def exactly(self) -> Iterator[None]:
        """Reading afresh and in float32, as the check of an export needs."""
        self._exact = True
        try:
            yield
        finally:
            self._exact = False

    @torch.no_grad()
    def __call__(self, sequences: Sequence[Sequence[int]]) -> Stemmed:
        found = list(map(self._read if self._exact else self._recalled, sequences))
        states = pad_sequence([own.to(self.device).float() for own, _ in found], batch_first=True)
        mask = torch.from_numpy(pad(sequences, states.shape[1])[1]).to(self.device)
        trail = torch.stack([own.to(self.device).float() for _, own in found])
        return Stemmed(states, mask, self.encoder.attention_bias(mask), trail)

    def _recalled(self, sequence: Sequence[int]) -> tuple[Tensor, Tensor]:
        if found := self._kept.get(tuple(sequence)):
            return found
        with autocast(self.device):
            states, trail = (each.half().cpu() for each in self._read(sequence))
        if self._room > 0:
            self._kept[tuple(sequence)] = states, trail
            self._room -= states.nbytes + trail.nbytes
        return states, trail

    def _read(self, sequence: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Alone, so that its states are the same after a kill, when its company would differ."""
        ids = torch.tensor([sequence], device=self.device)
        levels = torch.cat(self.encoder(ids, torch.zeros_like(ids), torch.ones_like(ids), self.layers))
        return levels[-1], levels[1:, self.places]
