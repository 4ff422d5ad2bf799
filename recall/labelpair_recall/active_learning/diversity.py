"""A map of texts, and a choice of those that stand for its clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelpair_recall.features.ngrams import Ngrams
from paircore.records import Record
from pairgen.templates import detect_language

_DIMENSIONS = 128
_MOST_NGRAMS = 50_000
_CHARACTERS_MAPPED = 1_000
_SHARPNESS = 4.0
# Likeness is held for every two contenders, so their number is fixed, whatever the pool's size.
_CONTENDERS = 3_000
_PICKS_AT_ONCE = 1_000


def map_texts(records: Sequence[Record], encoded: np.ndarray | None, seed: int) -> np.ndarray:
    """A place for each text: a vector of length 1, from its encoder features or else from its n-grams."""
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
    places = left * sizes
    places -= places.mean(axis=0)
    return (places / np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1e-9)).astype(np.float32)


def diverse_sample(places: np.ndarray, worth: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` rows, best first. Each is the centre of the cluster with most worth uncovered."""
    shuffled = np.random.default_rng(seed).permutation(len(places))
    waiting = shuffled[np.argsort(-worth[shuffled], kind="stable")]
    picks: list[int] = []
    while len(picks) < count and len(waiting):
        contenders = waiting[:_CONTENDERS]
        wanted = min(count - len(picks), _PICKS_AT_ONCE, len(contenders))
        centres = _centres(places[contenders], worth[contenders].astype(np.float32), wanted)
        picks += contenders[centres].tolist()
        waiting = np.delete(waiting, centres)
    return np.array(picks, dtype=np.int64)


def _centres(places: np.ndarray, worth: np.ndarray, count: int) -> list[int]:
    """Greedy facility location. A gain can only fall, so only the leader's is brought up to date."""
    similarities = np.exp(_SHARPNESS * (places @ places.T - 1))
    covered = np.zeros(len(places), dtype=np.float32)
    gains = similarities @ worth
    centres: list[int] = []
    while len(centres) < count:
        leader = int(gains.argmax())
        gains[leader] = np.maximum(similarities[leader] - covered, 0) @ worth
        if gains.argmax() == leader:
            centres.append(leader)
            covered = np.maximum(covered, similarities[leader])
            gains[leader] = -np.inf
    return centres
