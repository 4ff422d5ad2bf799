"""A further way to read records: a template, cut into windows, through a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from paircore.onnx.text_encoder import TextEncoder
from paircore.records import Record
from pairgen.placeholders import fill
from pairgen.templates import render

_RECORDS_AT_ONCE = 1024


@dataclass(frozen=True)
class View:
    """A template of a record's fields, and the encoder that reads it in windows."""

    part: str
    """The name that its graph and its tokenizer have in a model folder."""
    template: str
    windows: int
    encoder: TextEncoder

    @property
    def entry(self) -> dict[str, Any]:
        """For the manifest."""
        own = {name: getattr(self, name) for name in ("part", "template", "windows")}
        return own | {"prompt": self.encoder.format.prompt, "max_tokens": self.encoder.format.max_tokens}

    def read(
        self,
        records: Sequence[Record],
        advance: Callable[[int], None] = lambda _: None,
        then: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """For each record, the mean over its windows of what `then` makes of the graph's outputs."""
        filled = partial(fill, self.template)
        return _read(self.encoder, filled, self.windows, records, advance, then)


def read_features(
    encoder: TextEncoder, views: Sequence[View], records: Sequence[Record], advance: Callable[[int], None]
) -> np.ndarray:
    """All that recall's encoder scorer needs."""
    return with_views(_read(encoder, render, 1, records, advance, np.asarray), views, records)


def _read(
    encoder: TextEncoder,
    text_of: Callable[[Record], str],
    windows: int,
    records: Sequence[Record],
    advance: Callable[[int], None],
    then: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    means = []
    for start in range(0, len(records), _RECORDS_AT_ONCE):
        texts = list(map(text_of, records[start : start + _RECORDS_AT_ONCE]))
        sequences, owners = encoder.format.windows(texts, windows)
        is_first = np.diff(owners, prepend=-1) > 0
        found: dict[int, np.ndarray] = {}
        for rows, outputs in encoder.map_batches(sequences, lambda each: (each.rows, each.features)):
            found |= zip(rows.tolist(), then(outputs), strict=True)
            advance(int(is_first[rows].sum()))
        means.append(mean_of_windows(np.stack([found[row] for row in range(len(found))]), owners))
    return np.concatenate(means)


def mean_of_windows(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    if len(owners) == owners[-1] + 1:
        return values
    _, starts, counts = np.unique(owners, return_index=True, return_counts=True)
    return np.add.reduceat(values, starts) / counts[:, None].astype(values.dtype)


def with_views(features: np.ndarray, views: Sequence[View], records: Sequence[Record]) -> np.ndarray:
    """The encoder's features, and beside them each view's."""
    return np.hstack([features, *(view.read(records) for view in views)]) if views else features
