"""The few rows worth showing, kept from a stream of any length."""

from bisect import insort
from collections import Counter
from dataclasses import dataclass, field
from heapq import nlargest

from rich.cells import cell_len, set_cell_size

from paircore.records import Record

_WIDTH = 140
_EXAMPLES_A_PAIR = 3
_MOST_PAIRS = 10_000


def shortened(text: str, width: int = _WIDTH) -> str:
    """On one line, and cut to a width in which a Chinese character counts twice."""
    text = " ".join(text[: 4 * width].split())
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1).rstrip()}…"


@dataclass(frozen=True, slots=True)
class ShownRow:
    """A row that a page quotes, with its predicted label."""

    id: str
    title: str
    label: str
    score: float
    rival: str = ""
    """The true label where `label` is a mistake, and otherwise the runner-up."""

    @classmethod
    def of(cls, record: Record, label: str, score: float, rival: str = "") -> "ShownRow":
        return cls(record.id[: 2 * _WIDTH], record.title[: 2 * _WIDTH], label, score, rival)


@dataclass
class TopK:
    """The examples of the highest rank, and among equals the first to come."""

    k: int
    _ranked: list[tuple[float, ShownRow]] = field(default_factory=list)

    def offer(self, example: ShownRow, rank: float) -> None:
        insort(self._ranked, (-rank, example), key=lambda each: each[0])
        del self._ranked[self.k :]

    @property
    def examples(self) -> list[ShownRow]:
        return [example for _, example in self._ranked]


@dataclass
class LabelPair:
    """Two labels that are confused: how often each way, and a few of the rows."""

    ways: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows by their example's rival and label."""
    shown: TopK = field(default_factory=lambda: TopK(_EXAMPLES_A_PAIR))

    @property
    def rows(self) -> int:
        return self.ways.total()


class LabelPairs:
    """How often two labels compete for a row. Where there are very many pairs, the rarest are forgotten."""

    def __init__(self) -> None:
        self._pairs: dict[frozenset[str], LabelPair] = {}

    def add(self, example: ShownRow, rank: float) -> None:
        pair = self._pairs.setdefault(frozenset((example.label, example.rival)), LabelPair())
        pair.ways[example.rival, example.label] += 1
        pair.shown.offer(example, rank)
        if len(self._pairs) > _MOST_PAIRS:
            self._pairs = dict(nlargest(_MOST_PAIRS // 2, self._pairs.items(), key=lambda each: each[1].rows))

    def commonest(self, count: int = 10) -> list[LabelPair]:
        return nlargest(count, self._pairs.values(), key=lambda pair: pair.rows)
