"""A classifier in torch: the frozen layers, and the part above them that learns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from paircore.onnx.shapes import pad
from pairtrain.backbones.encoder import Encoder, Layer
from pairtrain.classifier.heads import Head
from pairtrain.loop import autocast
from pairtrain.objective import ForwardPass

_TOKENS_AT_ONCE = 4096
_PROMPT_RATE = 20.0
_MOST_BYTES_KEPT = 2 * 2**30


class FrozenOutput(NamedTuple):
    """A padded batch as it leaves the frozen layers."""

    states: Tensor
    """Texts × tokens × width."""
    mask: Tensor
    bias: Tensor
    at_places: Tensor
    """Texts × frozen layers × places × width."""


class FrozenLayers:
    """The frozen lower layers, which all folds share. They cache each text's states."""

    def __init__(self, encoder: Encoder, layers: int, places: Sequence[int], device: torch.device) -> None:
        """`places` are the tokens whose states a head reads."""
        self.encoder = encoder.tunable_copy(0).to(device)
        self.count, self.places, self.device = layers, list(places), device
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
        levels = self.encoder.hidden_states(sequence, self.count)
        return levels[-1], levels[1:, self.places]


class FoldClassifier(nn.Module):
    """One fold's classifier: tuned upper layers and a head, on the shared frozen layers."""

    def __init__(
        self, frozen_layers: FrozenLayers, tuned_layers: int, head: Head, prompt_tokens: int = 0
    ) -> None:
        """P-tuning learns the vectors of the first `prompt_tokens`. That leaves no layer to cache."""
        super().__init__()
        self.frozen_layers, self.head = frozen_layers, head
        above = frozen_layers.encoder.stack[frozen_layers.count :]
        self.stack: list[Layer] = above[:-tuned_layers] + [
            deepcopy(layer).requires_grad_(True) for layer in above[-tuned_layers:]
        ]
        self.layers = nn.ModuleList(self.stack)
        self.prompt = None
        if prompt_tokens:
            # Shifts of the prompt's own vectors, and a last row for all other tokens that stays 0.
            self.prompt = nn.Embedding(prompt_tokens + 1, frozen_layers.encoder.shape.width, padding_idx=-1)
            nn.init.zeros_(self.prompt.weight)
        self.to(frozen_layers.device).eval()

    @property
    def rates(self) -> dict[nn.Module, float]:
        rates: dict[nn.Module, float] = {self.head: self.head.rate}
        return rates | {self.prompt: _PROMPT_RATE} if self.prompt else rates

    def forward_pass(self, sequences: Sequence[Sequence[int]]) -> ForwardPass:
        frozen = self.frozen_layers(sequences)
        return ForwardPass(
            frozen.states, lambda states: self.head.pool(self._head_input(frozen, states)), self.head
        )

    @torch.no_grad()
    def centre_on(self, sequences: Sequence[Sequence[int]]) -> None:
        self.head.centre_on(self._head_inputs(sequences))

    @torch.no_grad()
    def vectors(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        return torch.cat([self.head.pool(levels) for levels in self._head_inputs(sequences)])

    @torch.no_grad()
    def logits(self, sequences: Sequence[Sequence[int]]) -> Tensor:
        return self.head(self.vectors(sequences))

    def _head_inputs(self, sequences: Sequence[Sequence[int]]) -> Iterator[Tensor]:
        step = max(1, _TOKENS_AT_ONCE // max(map(len, sequences)))
        for start in range(0, len(sequences), step):
            frozen = self.frozen_layers(sequences[start : start + step])
            yield self._head_input(frozen, frozen.states)

    def _head_input(self, frozen: FrozenOutput, states: Tensor) -> Tensor:
        """What the head reads, if `states` leave the frozen layers."""
        if self.prompt:
            positions = torch.arange(states.shape[1], device=states.device)
            states = states + self.prompt(positions.clamp(max=self.prompt.num_embeddings - 1))
        if self.head.mean_pooled:
            for layer in self.stack:
                states = layer(states, frozen.bias)
            shares = frozen.mask / frozen.mask.sum(dim=1, keepdim=True)
            return (states * shares[..., None]).sum(dim=1)[:, None, None]
        levels, places = [], self.frozen_layers.places
        for layer in self.stack[:-1]:
            states = layer(states, frozen.bias)
            levels.append(states[:, places])
        levels.append(self.stack[-1](states, frozen.bias, places))
        return torch.cat([frozen.at_places, torch.stack(levels, dim=1)], dim=1)
