"""Records, each with what its row says about where it came from."""

from dataclasses import dataclass
from typing import Unpack

from paircore.files.answer_rows import DISPUTED, MARK
from paircore.files.columns import Columns
from paircore.files.reading import Data, Options, Reading, readings
from paircore.files.row_records import row_id
from paircore.records import Record


@dataclass(frozen=True, slots=True)
class Origin:
    source: int
    """Which of the inputs."""
    has_id: bool = False
    """If not, the record's id is only its number."""
    suggested: bool = False
    disputed: bool = False
    corrected: bool = False
    guessed: frozenset[str] = frozenset()
    """The labels that a model offers anywhere in the row's sheet."""


def read_with_origins(
    data: Data, columns: Columns, **options: Unpack[Options]
) -> list[tuple[Record, Origin]]:
    return [(each.record, origin_of(each)) for each in readings(data, columns, **options)]


def origin_of(reading: Reading) -> Origin:
    row, layout = reading.row, reading.layout
    if row is None or layout is None:
        return Origin(reading.source)
    corrections = layout.corrections
    return Origin(
        reading.source,
        has_id=bool(row_id(row, layout)),
        suggested=MARK in row.cells,
        disputed=row.cells.get(DISPUTED) is True,
        corrected=corrections is not None and corrections.read(row.cells) is not None,
        guessed=corrections.guessed if corrections else frozenset(),
    )
