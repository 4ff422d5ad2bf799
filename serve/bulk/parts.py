"""A job's unit of work: a chunk of records, and the part of the output that it becomes."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from paircore.files.malformed import MalformedRecord
from paircore.records import Record

MALFORMED = "malformed"
"""Counted apart from the rows that are skipped for lack of text."""


@dataclass(frozen=True)
class Chunk:
    name: str
    """Its number and a digest, so that a part is only ever reused for the same rows, labelled alike."""
    records: list[Record]
    rows: list[dict[str, Any]]
    """Each record's every cell, if they are to be kept."""

    @classmethod
    def of(
        cls, number: int, records: list[Record], rows: list[dict[str, Any]], terms_checksum: str
    ) -> "Chunk":
        words = [terms_checksum, *map(repr, rows)]
        for record in records:
            reason = record.reason if isinstance(record, MalformedRecord) else ""
            words += (record.id, reason, str(len(record.fields)), *record.fields, *record.fields.values())
        digest = hashlib.sha256("\0".join(words).encode("utf-16-le", "surrogatepass"))
        return cls(f"{number:08}-{digest.hexdigest()[:32]}", records, rows)


@dataclass(frozen=True)
class Part:
    name: str
    stages: dict[str, int]
    """How many rows each stage decided."""
    piece: bytes
    doubts: dict[str, int] = field(default_factory=dict)
    """How many rows are marked for review, by cause."""
    results: list[tuple[dict[str, Any], str]] = field(default_factory=list)
    """For a report: each row's prediction and title."""

    @property
    def rows(self) -> int:
        return sum(self.stages.values())
