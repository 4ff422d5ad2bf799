"""Diversity sampling: embedding texts, and choosing those that stand for their clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelpair_recall.features.ngrams import Ngrams
from labelpair_recall.features.standardiser import unit_rows
from paircore.records import Record
from pairgen.templates import detect_language

_DIMENSIONS = 128
_MOST_NGRAMS = 50_000
_CHARACTERS_MAPPED = 1_000
_SHARPNESS = 4.0
# Similarity is held for every two candidates, so their number is fixed, whatever the pool's size.
_CANDIDATES = 3_000
_PICKS_AT_ONCE = 1_000


def embed_texts(records: Sequence[Record], encoded: np.ndarray | None, seed: int) -> np.ndarray:
    """An embedding of length 1 for each text, from its encoder features or else from its n-grams."""
    from sklearn.utils.extmath import randomized_svd

    features: Any
    if encoded is None:
        texts = [record.text[:_CHARACTERS_MAPPED] for record in records]
        longest = 2 if detect_language(records) == "zh" else 4
        features = Ngrams.fit(texts, longest, _MOST_NGRAMS).transform(texts)
    else:
        spread = encoded.std(axis=0)
        features = encoded - encoded.mean(axis=0)
        features /= spread + spread.mean() / 10 + 1e-6
    left, sizes, _ = randomized_svd(features, min(_DIMENSIONS, *features.shape), n_iter=4, random_state=seed)
    embeddings = left * sizes
    embeddings -= embeddings.mean(axis=0)
    return unit_rows(embeddings).astype(np.float32)


def diverse_sample(embeddings: np.ndarray, utility: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` rows, best first. Each is the centre of the cluster with most utility uncovered."""
    shuffled = np.random.default_rng(seed).permutation(len(embeddings))
    waiting = shuffled[np.argsort(-utility[shuffled], kind="stable")]
    picks: list[int] = []
    while len(picks) < count and len(waiting):
        candidates = waiting[:_CANDIDATES]
        wanted = min(count - len(picks), _PICKS_AT_ONCE, len(candidates))
        centres = _centres(embeddings[candidates], utility[candidates].astype(np.float32), wanted)
        picks += candidates[centres].tolist()
        waiting = np.delete(waiting, centres)
    return np.array(picks, dtype=np.int64)


def _centres(embeddings: np.ndarray, utility: np.ndarray, count: int) -> list[int]:
    """Greedy facility location. A gain can only fall, so only the leader's is brought up to date."""
    similarities = np.exp(_SHARPNESS * (embeddings @ embeddings.T - 1))
    covered = np.zeros(len(embeddings), dtype=np.float32)
    gains = similarities @ utility
    centres: list[int] = []
    while len(centres) < count:
        leader = int(gains.argmax())
        gains[leader] = np.maximum(similarities[leader] - covered, 0) @ utility
        if gains.argmax() == leader:
            centres.append(leader)
            covered = np.maximum(covered, similarities[leader])
            gains[leader] = -np.inf
    return centres
