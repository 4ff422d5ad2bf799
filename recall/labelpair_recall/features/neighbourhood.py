"""Pulling a text's encoder features towards those of the unlabelled texts that are worded like it.

The encoder reads only a text's start, and reads it noisily. The neighbours are found by the whole text, and
their mean is steadier than any one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labelpair_recall.features.standardiser import Standardiser
from labelpair_recall.features.text_index import TextIndex
from labelpair_recall.scorers.base import State
from paircore.records import Record


@dataclass(frozen=True)
class Neighbourhood:
    index: TextIndex
    standardiser: Standardiser
    rows: np.ndarray
    """The indexed texts' directions."""
    size: int

    def pulls(self, records: Sequence[Record]) -> np.ndarray:
        return self.index.graph(records, self.size) @ self.rows

    def state(self) -> State:
        values, arrays = self.index.state()
        return values | {"size": self.size}, arrays | {"neighbours": self.rows}

    @classmethod
    def restore(
        cls, values: dict[str, Any], arrays: dict[str, np.ndarray], standardiser: Standardiser
    ) -> "Neighbourhood":
        return cls(TextIndex.restore(values, arrays), standardiser, arrays["neighbours"], values["size"])
