"""One pass of a frozen encoder over texts, through ONNX Runtime."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paircore.onnx.runtime import Graph
from paircore.onnx.shapes import pad
from paircore.onnx.tokens import Tokens
from paircore.threads import Result, map_in_threads

WITH_FEATURES = "with_features"
"""The input of a graph that can stop at its last keys and values."""
_MOST_TOKENS_SPANNED = 32_768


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

    def windows(self, texts: Sequence[str], most: int) -> tuple[list[list[int]], np.ndarray]:
        """Up to `most` sequences for each text, spread from its start to its end, and the text of each."""
        lead, sequences, owners = self.lead, [], []
        room = self.max_tokens - len(lead) - 1
        for row, body in enumerate(self.tokens.encode(texts, room if most == 1 else _MOST_TOKENS_SPANNED)):
            count = max(1, min(most, -(-len(body) // room)))
            for start in np.linspace(0, max(len(body) - room, 0), count).astype(int).tolist():
                sequences.append([*lead, *body[start : start + room], self.tokens.end])
                owners.append(row)
        return sequences, np.array(owners)


@dataclass(frozen=True, eq=False)
class EncodedBatch:
    """The encoder's outputs for one batch."""

    rows: np.ndarray
    """Which of the texts these are."""
    lengths: np.ndarray
    padded_length: int
    features: np.ndarray
    memory: dict[str, Any]
    """Every layer's keys and values, on the device. Empty if no reranker needs them."""


class TextEncoder:
    """An encoder's graph with its tokenisation. It encodes texts in batches of equal length."""

    def __init__(self, text_format: TextFormat, graph: Graph) -> None:
        self.format = text_format
        self.graph = graph

    def passes(self, texts: Sequence[str]) -> Iterator[EncodedBatch]:
        return self.read(self.format.sequences(texts))

    def read(self, sequences: Sequence[list[int]]) -> Iterator[EncodedBatch]:
        return self.map_batches(sequences, lambda encoded_batch: encoded_batch)

    def read_for_memory(self, sequences: Sequence[list[int]]) -> Iterator[EncodedBatch]:
        """The same keys and values for less work. The features may be all zero."""
        return self.map_batches(sequences, lambda encoded_batch: encoded_batch, with_features=False)

    def map_batches(
        self,
        sequences: Sequence[list[int]],
        then: Callable[[EncodedBatch], Result],
        *,
        with_features: bool = True,
    ) -> Iterator[Result]:
        """What `then` makes of each pass. It runs in the pass's worker thread."""
        shapes = self.graph.shapes
        switch = {WITH_FEATURES: np.array([with_features])} if WITH_FEATURES in self.graph.inputs else {}

        def run(batch: tuple[np.ndarray, int]) -> Result:
            rows, length = batch
            ids, mask = pad([sequences[row] for row in shapes.filled(rows)], length)
            features, memory = self.graph.run({"ids": ids, "mask": mask, **switch}, "features")
            return then(
                EncodedBatch(rows, mask.sum(axis=1)[: len(rows)], length, features[: len(rows)], memory)
            )

        batches = list(shapes.batches([len(each) for each in sequences], self.format.max_tokens))
        return map_in_threads(run, batches, self.graph.threads if len(batches) > 1 else 1)
