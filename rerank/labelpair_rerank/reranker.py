"""The exported cross-encoder: a logit for each of a text's candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from labelpair_rerank.packing import Candidates, candidate_sequences, join, pack, pad_pairs, shorten_pair
from paircore.onnx.runtime import Graph
from paircore.onnx.shapes import padded_length
from paircore.onnx.text_encoder import TextEncoder, TextFormat, TextPass

# Attention lays a run out as texts × candidates × longest candidate, which one long candidate would blow up.
_MOST_CELLS_A_TOKEN = 4


@dataclass(frozen=True)
class PackedReranker:
    """Reads a text once. Each candidate then costs only its own tokens."""

    reads_text_once: ClassVar[bool] = True

    text_encoder: TextEncoder
    graph: Graph
    candidate_tokens: int

    @property
    def text_format(self) -> TextFormat:
        return self.text_encoder.format

    def logits(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        found: dict[int, np.ndarray] = {}
        for batch in self.text_encoder.passes(texts):
            own = self.logits_after(batch, [candidates[row] for row in batch.rows])
            found.update(zip(batch.rows, own, strict=True))
        return [found[row] for row in range(len(texts))]

    def logits_after(self, batch: TextPass, candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For texts that the encoder has just read. A text may have no candidates."""
        return self.score_sequences(batch, _sequences(self, candidates))

    def score_sequences(self, batch: TextPass, candidates: Candidates) -> list[np.ndarray]:
        return _by_text([self._run(batch, run) for run in self._runs(candidates)], candidates)

    def _runs(self, candidates: Candidates) -> Iterator[dict[int, list[list[int]]]]:
        """The candidates by text, a bounded amount of work at a time."""
        room = self.graph.shapes.batch_tokens
        run: dict[int, list[list[int]]] = {}
        tokens = most = longest = 0
        for text, own in enumerate(candidates):
            for sequence in own:
                cells = len(run) * most * max(longest, len(sequence))
                if tokens >= room or cells > _MOST_CELLS_A_TOKEN * room:
                    yield run
                    run, tokens, most, longest = {}, 0, 0, 0
                run.setdefault(text, []).append(sequence)
                tokens += len(sequence)
                most, longest = max(most, len(run[text])), max(longest, len(sequence))
        if run:
            yield run

    def _run(self, batch: TextPass, run: dict[int, list[list[int]]]) -> np.ndarray:
        shapes = self.graph.shapes
        rows = shapes.filled(np.array(list(run), dtype=np.int64))
        candidates = [*run.values(), *[[]] * (len(rows) - len(run))]
        inputs = pack(candidates, batch.lengths[rows].tolist(), batch.padded_length, round_up=shapes.count)
        count = len(inputs["starts"])
        # Kernels treat rows left over from their tiles differently, so there must be none.
        for name in ("ids", "positions", "types", "cells", "starts"):
            inputs[name] = np.resize(inputs[name], shapes.count(padded_length(len(inputs[name]))))
        return self.graph.run({**inputs, "text_rows": rows, **batch.memory}, "logits")[0][:count]


@dataclass(frozen=True)
class PairReranker:
    """Reads the text again with every candidate."""

    reads_text_once: ClassVar[bool] = False

    text_format: TextFormat
    graph: Graph
    candidate_tokens: int
    pair_tokens: int | None = None
    """Set where the two share a limit, and the longer one gives way."""

    def logits(self, texts: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        return self.score_sequences(self.text_format.sequences(texts), _sequences(self, candidates))

    def score_sequences(self, texts: Sequence[list[int]], candidates: Candidates) -> list[np.ndarray]:
        tokens, shapes = self.text_format.tokens, self.graph.shapes
        longest = (
            self.pair_tokens or self.text_format.max_tokens + self.candidate_tokens + tokens.ends_between
        )
        pairs = [
            join(tokens, *shorten_pair(tokens, text, candidate, longest))
            for text, own in zip(texts, candidates, strict=True)
            for candidate in own
        ]
        logits = np.zeros(len(pairs))
        for rows, length in shapes.batches([len(ids) for ids, _ in pairs], longest):
            inputs = pad_pairs([pairs[row] for row in shapes.filled(rows)], length)
            logits[rows] = self.graph.run(inputs, "logits")[0][: len(rows)]
        return _by_text([logits], candidates)


Reranker = PackedReranker | PairReranker


def _sequences(reranker: Reranker, candidates: Sequence[Sequence[str]]) -> Candidates:
    distinct = list({candidate for own in candidates for candidate in own})
    sequences = candidate_sequences(reranker.text_format.tokens, distinct, reranker.candidate_tokens)
    sequence_of = dict(zip(distinct, sequences, strict=True))
    return [[sequence_of[candidate] for candidate in own] for own in candidates]


def _by_text(logits: Sequence[np.ndarray], candidates: Candidates) -> list[np.ndarray]:
    return np.split(np.concatenate([np.zeros(0), *logits]), np.cumsum([len(own) for own in candidates])[:-1])
