"""The shapes of batches: how sequences are grouped and padded."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

LENGTH_STEP = 4
_SHORTEST_FIXED = 32


def padded_length(length: int) -> int:
    return -(-length // LENGTH_STEP) * LENGTH_STEP


def pad(sequences: Sequence[Sequence[int]], length: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Ids padded on the right, and a mask that is 1 at the real ones."""
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(length or padded_length(lengths.max())) < lengths[:, None]
    ids = np.zeros(mask.shape, dtype=np.int64)
    ids[mask] = np.concatenate(sequences)
    return ids, mask.astype(np.int64)


@dataclass(frozen=True)
class Shapes:
    """The batch size and padding that suit a device."""

    batch_tokens: int
    fixed: bool = False
    """Whether sizes are rounded up to a few, since a GPU plans kernels and memory for every new shape.

    Counts are then powers of two. Lengths are those, or halfway between two.
    """

    def count(self, count: int) -> int:
        return 1 << (count - 1).bit_length() if self.fixed else count

    def length(self, length: int, longest: int) -> int:
        if not self.fixed:
            return padded_length(length)
        step = max(self.count(length) // 4, _SHORTEST_FIXED // 2)
        return min(max(-(-length // step) * step, _SHORTEST_FIXED), padded_length(longest))

    def filled(self, rows: np.ndarray) -> np.ndarray:
        """The rows, repeated as far as a fixed shape needs."""
        return np.resize(rows, self.count(len(rows)))

    def batches(self, lengths: Sequence[int], longest: int) -> Iterator[tuple[np.ndarray, int]]:
        """Row numbers in batches of about `batch_tokens`, each with the length that all its rows pad to.

        A row is thus padded alike in any company. That keeps its result the same to the last bit, where int8
        rounding would blow up the slightest difference.
        """
        padded = np.array([self.length(length, longest) for length in lengths])
        for length in np.unique(padded)[::-1].tolist():
            rows = np.flatnonzero(padded == length)
            for batch in self._split(rows, length):
                yield batch, length

    def _split(self, rows: np.ndarray, length: int) -> list[np.ndarray]:
        if not self.fixed:
            return np.array_split(rows, min(len(rows), math.ceil(len(rows) * length / self.batch_tokens)))
        # The largest power of two that fits, so that only the last batch is filled up.
        size = self.count(self.batch_tokens // length + 1) // 2 or 1
        return np.split(rows, range(size, len(rows), size))
