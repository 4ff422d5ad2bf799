"""Pulling a text's encoder features towards those of the unlabelled texts that are worded like it.

The encoder reads only a text's start, and reads it noisily. The neighbours are found by the whole text, and
their mean is steadier than any one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paircore.records import Record
from recall.directions import Directions
from recall.scorer import State
from recall.text_index import TextIndex


@dataclass(frozen=True)
class Neighbourhood:
    index: TextIndex
    directions: Directions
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
        cls, values: dict[str, Any], arrays: dict[str, np.ndarray], directions: Directions
    ) -> "Neighbourhood":
        return cls(TextIndex.restore(values, arrays), directions, arrays["neighbours"], values["size"])
