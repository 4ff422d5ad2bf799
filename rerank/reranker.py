"""The exported cross-encoder: a logit for each of a text's candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paircore.runtime import Graph
from paircore.text_encoder import TextEncoder, TextFormat, TextPass
from paircore.tokens import batches_by_length, padded_length
from rerank.packing import candidate_sequences, join, pack, pad_pairs


@dataclass(frozen=True)
class PackedReranker:
    """Reads a text once. Each candidate then costs only its own tokens."""

    text_encoder: TextEncoder
    graph: Graph
    candidate_tokens: int

    def logits(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        for batch in self.text_encoder.passes(texts):
            found.update(
                zip(
                    batch.rows, self.logits_after(batch, [candidates[row] for row in batch.rows]), strict=True
                )
            )
        return [found[row] for row in range(len(texts))]

    def logits_after(self, batch: TextPass, candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For texts that the encoder has just read. A text may have no candidates."""
        flat = [candidate for own in candidates for candidate in own]
        sequences = candidate_sequences(self.text_encoder.format.tokens, flat, self.candidate_tokens)
        ends = np.cumsum([len(own) for own in candidates])
        owners = np.searchsorted(ends, np.arange(len(flat)), side="right")
        logits = [self._run(batch, run) for run in self._runs(owners.tolist(), sequences)]
        return np.split(np.concatenate([np.zeros(0), *logits]), ends[:-1])

    def _runs(self, owners: list[int], sequences: list[list[int]]) -> Iterator[dict[int, list[list[int]]]]:
        """The candidates by text, a bounded number of tokens at a time."""
        run: dict[int, list[list[int]]] = {}
        tokens = 0
        for owner, sequence in zip(owners, sequences, strict=True):
            run.setdefault(owner, []).append(sequence)
            tokens += len(sequence)
            if tokens >= self.graph.batch_tokens:
                yield run
                run, tokens = {}, 0
        if run:
            yield run

    def _run(self, batch: TextPass, run: dict[int, list[list[int]]]) -> np.ndarray:
        rows = np.array(list(run), dtype=np.int64)
        inputs = pack(list(run.values()), batch.lengths[rows].tolist(), padded_length(batch.lengths.max()))
        count = len(inputs["starts"])
        # Kernels treat rows left over from their tiles differently, so there must be none.
        for name in ("ids", "positions", "types", "cells", "starts"):
            inputs[name] = np.resize(inputs[name], padded_length(len(inputs[name])))
        return self.graph.run({**inputs, "text_rows": rows, **batch.memory}, "logits")[0][:count]


@dataclass(frozen=True)
class PairReranker:
    """Reads the text again with every candidate."""

    text_format: TextFormat
    graph: Graph
    candidate_tokens: int

    def logits(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        tokens = self.text_format.tokens
        pairs = [
            join(tokens, text, candidate)
            for text, own in zip(self.text_format.sequences(texts), candidates, strict=True)
            for candidate in candidate_sequences(tokens, own, self.candidate_tokens)
        ]
        logits = np.zeros(len(pairs))
        for rows in batches_by_length([len(ids) for ids, _ in pairs], self.graph.batch_tokens):
            logits[rows] = self.graph.run(pad_pairs([pairs[row] for row in rows]), "logits")[0]
        return np.split(logits, np.cumsum([len(own) for own in candidates])[:-1])


Reranker = PackedReranker | PairReranker
