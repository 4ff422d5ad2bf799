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
    """How a text becomes a sequence: the prompt and the start of the text, between any special tokens."""

    tokens: Tokens
    prompt: str
    max_tokens: int
    joined: bool = False
    """Whether the prompt and the text are tokenised as one string, where a token may span the two."""

    @property
    def lead(self) -> list[int]:
        prompt = self.prompt.rstrip() if self.joined else self.prompt
        return [*self.tokens.opening, *self.tokens.encode_prompt(prompt)]

    @property
    def mask_positions(self) -> list[int]:
        return [place for place, token in enumerate(self.lead) if token == self.tokens.mask]

    def sequences(self, texts: Sequence[str]) -> list[list[int]]:
        return self.windows(texts, 1)[0]

    def windows(self, texts: Sequence[str], most: int) -> tuple[list[list[int]], np.ndarray]:
        """Up to `most` sequences for each text, spread from its start to its end, and the text of each."""
        lead, opening, closing = self.lead, self.tokens.opening, self.tokens.closing
        room, sequences, owners = self.max_tokens - len(lead) - len(closing), [], []
        shared = len(lead) - len(opening) if self.joined else 0
        texts = [self.prompt + text for text in texts] if self.joined else texts
        for row, ids in enumerate(
            self.tokens.encode(texts, shared + (room if most == 1 else _MOST_TOKENS_SPANNED))
        ):
            before, body = (opening + ids[:shared], ids[shared:]) if self.joined else (lead, ids)
            if self.tokens.keeps_ends and len(body) == room:  # The prompt may have gone with the start.
                before, body = lead, ids[-room:]
            count = min(most, -(-len(body) // room))
            for start in np.linspace(0, len(body) - room, count).astype(int).tolist() if count > 1 else [0]:
                # No graph reads nothing, which a tokenizer with no special tokens makes of a blank.
                sequences.append([*before, *body[start : start + room], *closing] or [0])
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
