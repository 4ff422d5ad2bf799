"""An encoder's features as unit vectors in which every channel has about the same variance."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Standardiser:
    """Centres and scales each channel, and then gives each row the length 1."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, encoded: np.ndarray) -> "Standardiser":
        spread = encoded.std(axis=0)
        # A few rows say little about one channel's spread, so each is shrunk towards the usual one.
        return cls(encoded.mean(axis=0), spread + spread.mean() / len(encoded) ** 0.5 + 1e-6)

    def __call__(self, encoded: np.ndarray) -> np.ndarray:
        return unit_rows((encoded - self.mean) / self.spread)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
