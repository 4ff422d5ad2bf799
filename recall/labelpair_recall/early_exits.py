"""The cheaper stages before all of recall, each of which answers the rows that it is confident of."""

from collections.abc import Sequence
from dataclasses import dataclass

from labelpair_recall.fusion import Fusion
from labelpair_recall.scorers.base import Scorer

STUDENT_COLUMN = -1
"""A student's scores follow those of the scorers."""


@dataclass(frozen=True)
class EarlyExit:
    """Some of recall's scorers, with a fusion of their own and a gate."""

    scorers: list[int]
    fusion: Fusion
    reads_title: bool = False
    """If not, it needs no encoder."""
    margin: float | None = None
    """The lead, in log odds, with which its answer stands. `None` is never."""


def exit_scorers(scorers: Sequence[Scorer], has_student: bool) -> list[tuple[list[int], bool]]:
    """For each exit, cheapest first: the columns of its scorers, and whether one of them reads the title."""
    words, titles = (
        [at for at, each in enumerate(scorers) if each.reads == kind] for kind in ("words", "title")
    )
    if len(words) == len(scorers):
        return []
    student = [STUDENT_COLUMN] * has_student
    # A student has learnt all that the lexical scorer has.
    first = student if student and len(words) == 1 else [*words, *student]
    return [(first, False), *[([*words, *titles, *student], True)] * bool(titles)]
