"""Texts as token ids, and ids as batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

MASK = "[MASK]"
LENGTH_STEP = 4
_MOST_CHARACTERS_A_TOKEN = 16


class Tokens:
    """A backbone's tokenizer. Nothing changes it after it is made, so threads can share it."""

    def __init__(self, definition: str, *, start: int, end: int, mask: int | None, ends_between: int) -> None:
        self.definition = definition
        self.start, self.end, self.mask = start, end, mask
        self.ends_between = ends_between
        """How many end tokens part the two texts of a pair."""
        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        # A "[SEP]" in a user's text is text.
        self._tokenizer.encode_special_tokens = True

    @property
    def special(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "mask": self.mask, "ends_between": self.ends_between}

    def encode(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """The first `limit` tokens of each text, with no special ones."""
        heads = [text[: limit * _MOST_CHARACTERS_A_TOKEN] for text in texts]
        encodings = self._tokenizer.encode_batch_fast(heads, add_special_tokens=False)
        return [encoding.ids[:limit] for encoding in encodings]

    def encode_prompt(self, prompt: str) -> list[int]:
        first, *others = self.encode(prompt.split(MASK), len(prompt))
        for piece in others:
            first += piece if self.mask is None else [self.mask, *piece]
        return first


def padded_length(length: int) -> int:
    return -(-length // LENGTH_STEP) * LENGTH_STEP


def pad(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Ids padded on the right, and a mask that is 1 at the real ones."""
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(padded_length(lengths.max())) < lengths[:, None]
    ids = np.zeros(mask.shape, dtype=np.int64)
    ids[mask] = np.concatenate(sequences)
    return ids, mask.astype(np.int64)


def batches_by_length(lengths: Sequence[int], tokens: int) -> Iterator[np.ndarray]:
    """Row numbers in batches of about `tokens` tokens, each batch of one padded length.

    A row is thus padded alike in any company. That keeps its result the same to the last bit, where int8
    rounding would blow up the slightest difference.
    """
    padded = np.array([padded_length(length) for length in lengths])
    for length in np.unique(padded)[::-1]:
        rows = np.flatnonzero(padded == length)
        yield from np.array_split(rows, min(len(rows), -(-len(rows) * length // tokens)))
