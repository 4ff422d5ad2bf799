"""Texts cut into passages, and batches of them with tokens masked."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from paircore.onnx.tokens import Tokens

MOST_TOKENS_A_TEXT = 4_096
_MASKED_SHARE = 0.15
_TEXTS_AT_ONCE = 1_000
_BATCHES_SORTED_TOGETHER = 20


class MaskedBatch(NamedTuple):
    """Padded passages for masked language modelling, and the original tokens as `labels`."""

    ids: np.ndarray
    attention_mask: np.ndarray
    predicted: np.ndarray
    """Where the model must name the token."""
    labels: np.ndarray


def cut_passages(texts: Sequence[str], tokens: Tokens, longest: int) -> list[np.ndarray]:
    """A long text is cut evenly, which leaves no scrap at its end."""
    return [
        passage
        for start in range(0, len(texts), _TEXTS_AT_ONCE)
        for ids in tokens.encode(texts[start : start + _TEXTS_AT_ONCE], MOST_TOKENS_A_TEXT)
        if ids
        for passage in np.array_split(np.array(ids, dtype=np.int32), -(-len(ids) // longest))
    ]


def endless_batches(passages: Sequence[np.ndarray], size: int, seed: int) -> Iterator[list[np.ndarray]]:
    """Pass after pass over all the passages. Those of like length go together, so that little is padding."""
    lengths = np.array([len(each) for each in passages])
    for number in count():
        random = np.random.default_rng([seed, number])
        order = random.permutation(len(passages))
        pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
        batches = np.array_split(order[np.lexsort((lengths[order], pools))], -(-len(order) // size))
        for batch in random.permutation(len(batches)):
            yield [passages[row] for row in batches[batch]]


def mask_tokens(
    passages: Sequence[np.ndarray], tokens: Tokens, padding: int, random: np.random.Generator
) -> MaskedBatch:
    """As for BERT: of the tokens to predict, 80% become the mask, 10% another token, and 10% stay."""
    ids = np.full((len(passages), max(map(len, passages)) + 2), padding, dtype=np.int64)
    attention_mask, predicted = np.zeros(ids.shape, dtype=bool), np.zeros(ids.shape, dtype=bool)
    for row, passage in enumerate(passages):
        ids[row, : len(passage) + 2] = [tokens.start, *passage, tokens.end]
        attention_mask[row, : len(passage) + 2] = True
        wanted = max(1, round(len(passage) * _MASKED_SHARE))
        predicted[row, 1 + random.choice(len(passage), wanted, replace=False)] = True
    labels = ids[predicted]
    others, draws = random.choice(np.concatenate(passages), len(labels)), random.random(len(labels))
    masks = others if tokens.mask is None else tokens.mask
    ids[predicted] = np.where(draws < 0.8, masks, np.where(draws < 0.9, others, labels))
    return MaskedBatch(ids, attention_mask, predicted, labels)
