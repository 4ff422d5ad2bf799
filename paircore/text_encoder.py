"""One pass of a frozen encoder over texts, through ONNX Runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paircore.runtime import Graph
from paircore.tokens import Tokens, batches_by_length, pad


@dataclass(frozen=True)
class TextFormat:
    """How a text becomes a sequence: [CLS], the prompt, the start of the text, [SEP]."""

    tokens: Tokens
    prompt: str
    max_tokens: int

    @property
    def lead(self) -> list[int]:
        return [self.tokens.start, *self.tokens.encode_prompt(self.prompt)]

    @property
    def mask_positions(self) -> list[int]:
        return [place for place, token in enumerate(self.lead) if token == self.tokens.mask]

    def sequences(self, texts: Sequence[str]) -> list[list[int]]:
        lead = self.lead
        bodies = self.tokens.encode(texts, self.max_tokens - len(lead) - 1)
        return [[*lead, *body, self.tokens.end] for body in bodies]


@dataclass(frozen=True)
class TextPass:
    """What the encoder made of one batch."""

    rows: np.ndarray
    """Which of the texts these are."""
    lengths: np.ndarray
    features: np.ndarray
    memory: dict[str, Any]
    """Every layer's keys and values, on the device. Empty if no reranker needs them."""


class TextEncoder:
    def __init__(self, text_format: TextFormat, graph: Graph) -> None:
        self.format = text_format
        self.graph = graph

    def passes(self, texts: Sequence[str]) -> Iterator[TextPass]:
        sequences = self.format.sequences(texts)
        for rows in batches_by_length([len(each) for each in sequences], self.graph.batch_tokens):
            ids, mask = pad([sequences[row] for row in rows])
            features, memory = self.graph.run({"ids": ids, "mask": mask}, "features")
            yield TextPass(rows, mask.sum(axis=1), features, memory)
