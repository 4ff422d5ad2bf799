"""A BERT-shaped encoder whose attention can be split into a text's side and its candidates' side."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

MASKED = -1e4
"""Added to the scores of hidden keys. The float minimum would overflow in float16."""


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    positions: int
    width: int
    inner_width: int
    heads: int
    layers: int
    activation: Literal["gelu", "relu"]
    epsilon: float


class Layer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.activation = getattr(functional, shape.activation)
        self.query = nn.Linear(shape.width, shape.width)
        self.key = nn.Linear(shape.width, shape.width)
        self.value = nn.Linear(shape.width, shape.width)
        self.merge = nn.Linear(shape.width, shape.width)
        self.attention_norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.widen = nn.Linear(shape.width, shape.inner_width)
        self.narrow = nn.Linear(shape.inner_width, shape.width)
        self.output_norm = nn.LayerNorm(shape.width, shape.epsilon)

    def dropout(self, states: Tensor) -> Tensor:
        # It belongs only where something learns from it.
        return functional.dropout(states, 0.1, self.training and self.merge.weight.requires_grad)

    def split_heads(self, states: Tensor) -> Tensor:
        """(batch, tokens, width) → (batch, heads, tokens, head width)."""
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def keys_and_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.key(states)), self.split_heads(self.value(states))

    def digest(self, states: Tensor, read: Tensor) -> Tensor:
        """Everything after attention, which treats each token by itself."""
        states = self.attention_norm(states + self.dropout(self.merge(read)))
        return self.output_norm(states + self.dropout(self.narrow(self.activation(self.widen(states)))))

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        queries, (keys, values) = self.split_heads(self.query(states)), self.keys_and_values(states)
        read = functional.scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype))
        return self.digest(states, read.transpose(1, 2).flatten(2))


class Encoder(nn.Module):
    distance_bias: Tensor | None
    """For MPNet: each head's attention bias for every distance from -(positions - 1) upwards."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.words = nn.Embedding(shape.vocabulary, shape.width)
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.types = nn.Embedding(2, shape.width)
        self.embedding_norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.register_buffer("distance_bias", None)

    @property
    def stack(self) -> list[Layer]:
        return [layer for layer in self.layers if isinstance(layer, Layer)]

    def embed(self, ids: Tensor, positions: Tensor, types: Tensor) -> Tensor:
        return self.embedding_norm(self.words(ids) + self.positions(positions) + self.types(types))

    def forward(self, ids: Tensor, types: Tensor, mask: Tensor) -> list[Tensor]:
        """The states that enter each layer, and last those that leave the top one."""
        positions = torch.arange(ids.shape[1], device=ids.device)
        bias = (1 - mask[:, None, None, :].float()) * MASKED
        if self.distance_bias is not None:
            distances = positions[None, :] - positions[:, None] + self.shape.positions - 1
            bias = bias + self.distance_bias[:, distances]
        states = [self.embed(ids, positions, types)]
        for layer in self.layers:
            states.append(layer(states[-1], bias))
        return states


class MatchHead(nn.Module):
    """Turns the state at [CLS] into one logit."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pool = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(self, states: Tensor) -> Tensor:
        # bfloat16 would round away the small differences between a text's candidates.
        with torch.autocast(states.device.type, enabled=False):
            return self.score(torch.tanh(self.pool(states.float()))).squeeze(-1)
