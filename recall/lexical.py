"""The lexical scorer: a linear model on character n-grams of the whole text and of single fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from paircore.records import Record
from paircore.settings import Settings
from recall.ngrams import Ngrams
from recall.scorer import Lessons, State
from recall.solvers import kernel_ridge, sparse_margins

_WHOLE_TEXT = ""
_MOST_NGRAMS = 400_000
_MOST_WEIGHTS = 60_000_000
_KERNEL_BLOCK = 512


@dataclass(frozen=True)
class _View:
    field: str
    weight: float
    ngrams: Ngrams


@dataclass(frozen=True)
class LexicalScorer:
    kind: ClassVar[str] = "lexical"
    version: ClassVar[int] = 1

    views: list[_View]
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, lessons: Lessons, settings: Settings) -> tuple["LexicalScorer", np.ndarray]:
        # A Chinese word is about two characters long; elsewhere it takes more to tell words apart.
        longest = settings.lexical.longest_ngram or (2 if settings.language == "zh" else 4)
        most = min(_MOST_NGRAMS, _MOST_WEIGHTS // lessons.targets.shape[1])
        views = [
            _View(field, weight, Ngrams.fit(texts, longest, most))
            for field, weight in {**settings.lexical.field_weights, _WHOLE_TEXT: 1.0}.items()
            if weight and any(texts := _texts(lessons.records, field))
        ]
        features = _features(views, lessons.records)
        # Where most rows lack any one label, a margin does better than least squares.
        if lessons.multi_label or len(lessons.records) > settings.recall.kernel_rows:
            (weights, bias), held_out = sparse_margins(features, lessons, settings.seed)
        else:
            coefficients, held_out = kernel_ridge(_kernel(features), lessons, settings.lexical.ridge)
            weights, bias = features.T @ coefficients, np.zeros(coefficients.shape[1])
        return cls(views, np.ascontiguousarray(weights), bias), held_out

    def score(self, records: Sequence[Record], encoded: np.ndarray | None = None) -> np.ndarray:
        return _features(self.views, records) @ self.weights + self.bias

    def state(self) -> State:
        arrays = {"weights": self.weights, "bias": self.bias}
        for number, view in enumerate(self.views):
            arrays |= {f"hashes_{number}": view.ngrams.hashes, f"rarity_{number}": view.ngrams.rarity}
        views = [{"field": v.field, "weight": v.weight, "longest": v.ngrams.longest} for v in self.views]
        return {"views": views}, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LexicalScorer":
        views = [
            _View(
                view["field"],
                view["weight"],
                Ngrams(view["longest"], arrays[f"hashes_{n}"], arrays[f"rarity_{n}"]),
            )
            for n, view in enumerate(values["views"])
        ]
        return cls(views, arrays["weights"], arrays["bias"])


def _texts(records: Sequence[Record], field: str) -> list[str]:
    return [record.text if field == _WHOLE_TEXT else record.fields.get(field, "") for record in records]


def _features(views: Sequence[_View], records: Sequence[Record]) -> sparse.csr_matrix:
    """Side by side, so that a product of two rows is the weighted mean of the views' cosines."""
    total = sum(view.weight for view in views)
    blocks = [
        view.ngrams.transform(_texts(records, view.field)) * (view.weight / total) ** 0.5 for view in views
    ]
    return sparse.hstack(blocks, format="csr", dtype=np.float32)


def _kernel(features: sparse.csr_matrix) -> np.ndarray:
    """In blocks, because the product is dense and would take three times the room as a sparse matrix."""
    size, columns = features.shape[0], features.T.tocsr()
    kernel = np.empty((size, size), dtype=np.float32)
    for start in range(0, size, _KERNEL_BLOCK):
        kernel[start : start + _KERNEL_BLOCK] = (features[start : start + _KERNEL_BLOCK] @ columns).toarray()
    return kernel
