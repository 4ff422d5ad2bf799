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


class FrozenOutput(NamedTuple):
    """A padded batch as it leaves the frozen layers."""

    states: Tensor
    """Texts × tokens × width."""
    mask: Tensor
    bias: Tensor
    at_places: Tensor
    """Texts × frozen layers × places × width."""


class Stem:
    """The frozen lower layers, which all folds share. They cache each text's states."""

    def __init__(self, encoder: Encoder, layers: int, places: Sequence[int], device: torch.device) -> None:
        """`places` are the tokens whose states a head reads."""
        self.encoder = encoder.tunable_copy(0).to(device)
        self.layers, self.places, self.device = layers, list(places), device
        self._cache: dict[tuple[int, ...], tuple[Tensor, Tensor]] = {}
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
    def __call__(self, sequences: Sequence[Sequence[int]]) -> FrozenOutput:
        found = list(map(self._encode if self._exact else self._cached, sequences))
        states = pad_sequence([own.to(self.device).float() for own, _ in found], batch_first=True)
        mask = torch.from_numpy(pad(sequences, states.shape[1])[1]).to(self.device)
        at_places = torch.stack([own.to(self.device).float() for _, own in found])
        return FrozenOutput(states, mask, self.encoder.attention_bias(mask), at_places)

    def _cached(self, sequence: Sequence[int]) -> tuple[Tensor, Tensor]:
        if found := self._cache.get(tuple(sequence)):
            return found
        with autocast(self.device):
            states, at_places = (each.half().cpu() for each in self._encode(sequence))
        if self._room > 0:
            self._cache[tuple(sequence)] = states, at_places
            self._room -= states.nbytes + at_places.nbytes
        return states, at_places

    def _encode(self, sequence: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Unbatched, so that its states are the same in a resumed run, where the batch would differ."""
        levels = self.encoder.hidden_states(sequence, self.layers)
        return levels[-1], levels[1:, self.places]
