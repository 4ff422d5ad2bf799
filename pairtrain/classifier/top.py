"""The part of a classifier that learns."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from pairtrain.backbones.encoder import Layer
from pairtrain.classifier.heads import Head
from pairtrain.classifier.stem import FrozenOutput, Stem
from pairtrain.objective import ForwardPass

_TOKENS_AT_ONCE = 4096
_PROMPT_RATE = 20.0


class Top(nn.Module):
    """One fold's classifier: tuned upper layers and a head, on the shared frozen layers."""

    def __init__(self, stem: Stem, tuned_layers: int, head: Head, prompt_tokens: int = 0) -> None:
        """P-tuning learns the vectors of the first `prompt_tokens`. Its `stem` can hold no layers."""
        super().__init__()
        self.stem, self.head = stem, head
        above = stem.encoder.stack[stem.layers :]
        self.stack: list[Layer] = above[:-tuned_layers] + [
            deepcopy(layer).requires_grad_(True) for layer in above[-tuned_layers:]
        ]
        self.layers = nn.ModuleList(self.stack)
        self.prompt = None
        if prompt_tokens:
            # Shifts of the prompt's own vectors, and a last row for all other tokens that stays 0.
            self.prompt = nn.Embedding(prompt_tokens + 1, stem.encoder.shape.width, padding_idx=-1)
            nn.init.zeros_(self.prompt.weight)
        self.to(stem.device).eval()

    @property
    def rates(self) -> dict[nn.Module, float]:
        rates: dict[nn.Module, float] = {self.head: self.head.rate}
        return rates | {self.prompt: _PROMPT_RATE} if self.prompt else rates

    def forward_pass(self, sequences: Sequence[Sequence[int]]) -> ForwardPass:
        frozen = self.stem(sequences)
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
            frozen = self.stem(sequences[start : start + step])
            yield self._head_input(frozen, frozen.states)

    def _head_input(self, frozen: FrozenOutput, states: Tensor) -> Tensor:
        """What the head reads, if `states` leave the stem."""
        if self.prompt:
            positions = torch.arange(states.shape[1], device=states.device)
            states = states + self.prompt(positions.clamp(max=self.prompt.num_embeddings - 1))
        if self.head.mean_pooled:
            for layer in self.stack:
                states = layer(states, frozen.bias)
            shares = frozen.mask / frozen.mask.sum(dim=1, keepdim=True)
            return (states * shares[..., None]).sum(dim=1)[:, None, None]
        levels, places = [], self.stem.places
        for layer in self.stack[:-1]:
            states = layer(states, frozen.bias)
            levels.append(states[:, places])
        levels.append(self.stack[-1](states, frozen.bias, places))
        return torch.cat([frozen.at_places, torch.stack(levels, dim=1)], dim=1)
