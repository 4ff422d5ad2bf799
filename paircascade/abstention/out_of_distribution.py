"""How near a text lies to the training rows, which tells a text from another field better than any score."""

import numpy as np

from labelpair_recall.scorers.encoder import EncoderScorer

_NEIGHBOURS = 3
_MOST_ROWS = 12_000
_ROWS_AT_ONCE = 1024
_SAME_TEXT = 0.999


class OutOfDistributionScore:
    """A k-nearest-neighbour score on the encoder's features. It is low for an outlier."""

    def __init__(self, scorer: EncoderScorer) -> None:
        self._scorer = scorer
        sample = np.random.default_rng(0).permutation(len(scorer.features))[:_MOST_ROWS]
        self._rows = scorer.standardiser(scorer.features[sample].astype(np.float64))

    def __call__(self, encoded: np.ndarray) -> np.ndarray:
        """Each text's mean cosine with its nearest training rows."""
        return _mean_of_highest(self._cosines(encoded))

    def held_out(self, rows: np.ndarray) -> np.ndarray:
        """The same for some of the training rows, each without itself and its copies."""
        found = [np.zeros(0)]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            cosines = self._cosines(self._scorer.features[rows[start : start + _ROWS_AT_ONCE]])
            found.append(_mean_of_highest(np.where(cosines >= _SAME_TEXT, -1, cosines)))
        return np.concatenate(found)

    def _cosines(self, encoded: np.ndarray) -> np.ndarray:
        return self._scorer.standardiser(encoded.astype(np.float64)) @ self._rows.T


def _mean_of_highest(cosines: np.ndarray) -> np.ndarray:
    count = min(_NEIGHBOURS, cosines.shape[1])
    return np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)
