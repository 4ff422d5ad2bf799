"""Records, each with what its row says about where it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from paircore.errors import DataError
from paircore.files.answer_rows import DISPUTED, MARK
from paircore.files.columns import KNOWN_NAMES, Columns, expected_names
from paircore.files.reading import Data, read_records
from paircore.files.rows import Row, cell_text, name_key
from paircore.files.sources import Table, split_sources
from paircore.records import Record


@dataclass(frozen=True, slots=True)
class Origin:
    source: int
    """Which of the inputs."""
    has_id: bool = False
    """If not, the record's id is only its number."""
    suggested: bool = False
    disputed: bool = False


def read_with_origins(
    data: Data,
    columns: Columns,
    *,
    labels: Literal["required", "ignore"] = "required",
    trained_on: Columns | None = None,
) -> list[tuple[Record, Origin]]:
    choices = (columns, trained_on or Columns())
    id_keys = {name_key(name) for name in (*KNOWN_NAMES["id"], *(each.id for each in choices)) if name}
    is_id = cache(lambda name: name_key(name) in id_keys)
    seen: list[tuple[Origin, list[Any]]] = []

    def watched_rows(source: int, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            origin = Origin(source, suggested=MARK in row.cells, disputed=row.cells.get(DISPUTED) is True)
            seen.append((origin, [cell for name, cell in row.cells.items() if is_id(name)]))
            yield row

    def watched_sources() -> Iterator[Any]:
        for source, item in enumerate(split_sources(data, columns.encoding, expected_names(*choices))):
            if isinstance(item, Table):
                yield replace(item, rows=watched_rows(source, item.rows))
            else:
                seen.append((Origin(source), []))
                yield item

    records = list(read_records(watched_sources(), columns, labels=labels, trained_on=trained_on))
    return [
        (record, replace(origin, has_id=any(_spells(cell, record.id) for cell in id_cells)))
        for record, (origin, id_cells) in zip(records, seen, strict=True)
    ]


def _spells(cell: Any, row_id: str) -> bool:
    """A column that is named like an id but is not in use may hold anything."""
    try:
        return cell_text(cell) == row_id
    except DataError:
        return False
