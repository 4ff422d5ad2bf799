"""A record's n-grams: those of its whole text, beside those of the fields that also count by themselves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from labelpair_recall.features.ngrams import Ngrams
from labelpair_recall.scorers.base import State
from paircore.records import Record
from paircore.settings.schema import Settings

MOST_NGRAMS = 400_000

_WHOLE_TEXT = ""
_KERNEL_BLOCK = 512
_COMMON_SHARE = 0.05


@dataclass(frozen=True)
class _FieldNgrams:
    field: str
    weight: float
    ngrams: Ngrams


@dataclass(frozen=True)
class LexicalFeatures:
    """Character n-gram TF-IDF of a record's whole text, and of each field that has a weight."""

    views: list[_FieldNgrams]

    @classmethod
    def fit(cls, records: Sequence[Record], settings: Settings, most: int = MOST_NGRAMS) -> "LexicalFeatures":
        # A Chinese word is about two characters long; elsewhere it takes more to tell words apart.
        longest = settings.lexical.longest_ngram or (2 if settings.language == "zh" else 4)
        views = []
        for field, weight in {**settings.lexical.field_weights, _WHOLE_TEXT: 1.0}.items():
            if weight and any(texts := _texts(records, field)):
                views.append(_FieldNgrams(field, weight, Ngrams.fit(texts, longest, most)))
        return cls(views)

    def __call__(self, records: Sequence[Record]) -> sparse.csr_matrix:
        """Side by side, so that a product of two rows is the weighted mean of the views' cosines."""
        total = sum(view.weight for view in self.views)
        blocks = [
            view.ngrams.transform(_texts(records, view.field)) * (view.weight / total) ** 0.5
            for view in self.views
        ]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    def state(self) -> State:
        arrays: dict[str, np.ndarray] = {}
        for number, view in enumerate(self.views):
            arrays |= {f"hashes_{number}": view.ngrams.hashes, f"rarity_{number}": view.ngrams.idf}
        views = [
            {
                "field": v.field,
                "weight": v.weight,
                "longest": v.ngrams.longest,
                "simplified": v.ngrams.simplified,
            }
            for v in self.views
        ]
        return {"views": views}, arrays

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LexicalFeatures":
        views = []
        for number, view in enumerate(values["views"]):
            hashes, idf = arrays[f"hashes_{number}"], arrays[f"rarity_{number}"]
            ngrams = Ngrams(view["longest"], hashes, idf, view.get("simplified", False))
            views.append(_FieldNgrams(view["field"], view["weight"], ngrams))
        return cls(views)


def all_cosines(features: sparse.csr_matrix) -> np.ndarray:
    """Of all rows with all. The few common n-grams are most of the work, and go faster as a dense product."""
    size = features.shape[0]
    common = features.getnnz(axis=0) > max(_COMMON_SHARE * size, 50)
    dense, rare = features[:, common].toarray(), features[:, ~common]
    kernel, columns = dense @ dense.T, rare.T.tocsr()
    # In blocks, because the product would take three times the room as a sparse matrix.
    for start in range(0, size, _KERNEL_BLOCK):
        kernel[start : start + _KERNEL_BLOCK] += (rare[start : start + _KERNEL_BLOCK] @ columns).toarray()
    return kernel


def _texts(records: Sequence[Record], field: str) -> list[str]:
    return [record.text if field == _WHOLE_TEXT else record.fields.get(field, "") for record in records]
