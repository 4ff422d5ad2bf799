"""The student: recall distilled, by its answers on a pool, into a scorer that needs no transformer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelpair_recall.features.text_index import TextIndex
from labelpair_recall.scorers.base import Scorer, State
from labelpair_recall.scorers.lexical import LexicalScorer
from paircore.records import Record

_INDEX = "pool_"


@dataclass(frozen=True)
class Student(Scorer):
    """A text's own n-grams, and the votes of the pool texts that are worded most like it."""

    kind = "student"

    lexical: LexicalScorer
    index: TextIndex
    votes: np.ndarray
    """Pool rows × labels: recall's probabilities, on the lexical scorer's scale."""
    voters: int

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return self.lexical.score(records) + self.index.graph(records, self.voters) @ self.votes

    def rescaled(self, gains: np.ndarray, shifts: np.ndarray) -> "Student":
        votes = self.votes * gains.astype(self.votes.dtype)
        return replace(self, lexical=self.lexical.rescaled(gains, shifts), votes=votes)

    def state(self) -> State:
        (values, arrays), (index_values, index_arrays) = self.lexical.state(), self.index.state()
        arrays |= {_INDEX + name: array for name, array in index_arrays.items()}
        return values | {"index": index_values, "voters": self.voters}, arrays | {"votes": self.votes}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Student":
        own = {name.removeprefix(_INDEX): arrays[name] for name in arrays if name.startswith(_INDEX)}
        index = TextIndex.restore(values["index"], own)
        return cls(LexicalScorer.restore(values, arrays), index, arrays["votes"], values["voters"])
