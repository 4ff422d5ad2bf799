"""Scoring any documents against a query, a step at a time, so that many queries can share a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_rerank.packing import candidate_sequences
from labelpair_rerank.reranker import PackedReranker, Reranker
from paircore.onnx.text_encoder import TextPass
from paircore.predictions import SCORE_DIGITS

_TOKENISED_AT_ONCE = 64


@dataclass(eq=False)
class Matching:
    """One query with its documents, and how far the work on them has come."""

    query: list[int]
    documents: Sequence[str]
    document_tokens: int
    waiting: list[int]
    """The documents that have no logit yet, shortest first."""
    logits: np.ndarray
    sequences: dict[int, list[int]] = field(default_factory=dict)
    """Of the documents that have been tokenised, which is done as their turn nears."""
    reading: tuple[TextPass, int] | None = field(default=None, repr=False)
    """The pass in which a packed model read the query, and its place there."""

    @property
    def tokens(self) -> int:
        return len(self.query) + sum(map(len, self.sequences.values()))


@dataclass(frozen=True)
class Matcher:
    reranker: Reranker
    calibration: Fusion

    def match(self, query: str, documents: Sequence[str]) -> np.ndarray:
        """The probability that each document fits the query. None depends on the others."""
        matching = self.begin(query, documents)
        while matching.waiting:
            self.advance([matching])
        return self.probabilities(matching.logits)

    def begin(self, query: str, documents: Sequence[str], document_tokens: int | None = None) -> Matching:
        most = min(document_tokens or self.reranker.candidate_tokens, self.reranker.candidate_tokens)
        waiting = sorted(range(len(documents)), key=lambda index: len(documents[index]))
        (sequence,) = self.reranker.text_format.sequences([query])
        return Matching(sequence, documents, most, waiting, np.zeros(len(documents)))

    def next_step(self, matching: Matching) -> tuple[list[int], int]:
        """The documents that `advance` would score, and the tokens that it would spend."""
        packed = isinstance(self.reranker, PackedReranker)
        tokens = len(matching.query) if packed and matching.reading is None else 0
        for count, index in enumerate(matching.waiting, 1):
            if index not in matching.sequences:
                self._tokenise(matching, matching.waiting[count - 1 : count - 1 + _TOKENISED_AT_ONCE])
            tokens += len(matching.sequences[index]) + (0 if packed else len(matching.query))
            if tokens >= self.reranker.graph.shapes.batch_tokens:
                return matching.waiting[:count], tokens
        return matching.waiting[:], tokens

    def advance(self, matchings: Sequence[Matching]) -> None:
        """Score the next documents of each. After a failure, any of them can be advanced again."""
        steps = {each: self.next_step(each)[0] for each in matchings if each.waiting}
        if not steps:
            return
        documents = {each: [each.sequences[index] for index in step] for each, step in steps.items()}
        if isinstance(self.reranker, PackedReranker):
            found = _packed_logits(self.reranker, documents)
        else:
            found = self.reranker.score_sequences([each.query for each in steps], list(documents.values()))
        for (each, step), logits in zip(steps.items(), found, strict=True):
            each.logits[step] = logits
            del each.waiting[: len(step)]
            if not each.waiting:
                each.reading = None

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return self.calibration.probabilities(logits[None, :, None])[0].round(SCORE_DIGITS)

    def _tokenise(self, matching: Matching, indexes: Sequence[int]) -> None:
        texts, tokens = [matching.documents[index] for index in indexes], self.reranker.text_format.tokens
        matching.sequences |= zip(
            indexes, candidate_sequences(tokens, texts, matching.document_tokens), strict=True
        )


def _packed_logits(reranker: PackedReranker, documents: dict[Matching, list[list[int]]]) -> list[np.ndarray]:
    unread = [each for each in documents if each.reading is None]
    for text_pass in reranker.text_encoder.read([each.query for each in unread]):
        for place, row in enumerate(text_pass.rows):
            unread[row].reading = text_pass, place
    by_pass: dict[TextPass, dict[int, Matching]] = {}
    for each in documents:
        assert each.reading
        by_pass.setdefault(each.reading[0], {})[each.reading[1]] = each
    found: dict[Matching, np.ndarray] = {}
    for text_pass, at in by_pass.items():
        asked = [documents[at[place]] if place in at else [] for place in range(len(text_pass.rows))]
        logits = reranker.score_sequences(text_pass, asked)
        found |= {each: logits[place] for place, each in at.items()}
    return [found[each] for each in documents]
