"""A job's unit of work: a chunk of records, and the part of the output that it becomes."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

from paircore.files.malformed import MalformedRecord
from paircore.files.prediction_writers import OutputFormat
from paircore.records import Record
from rerank.cascade import Cascade, Scores

MALFORMED = "malformed"
"""Counted apart from the rows that are skipped for lack of text."""


@dataclass(frozen=True)
class Chunk:
    name: str
    """Its number and a digest, so that a part is only ever reused for the same rows, labelled alike."""
    records: list[Record]

    @classmethod
    def of(cls, number: int, records: list[Record], terms_checksum: str) -> "Chunk":
        words = [terms_checksum]
        for record in records:
            reason = record.reason if isinstance(record, MalformedRecord) else ""
            words += (record.id, reason, str(len(record.fields)), *record.fields, *record.fields.values())
        digest = hashlib.sha256("\0".join(words).encode("utf-16-le", "surrogatepass"))
        return cls(f"{number:08}-{digest.hexdigest()[:32]}", records)


@dataclass(frozen=True)
class Part:
    name: str
    stages: dict[str, int]
    """How many rows each stage decided."""
    piece: bytes

    @classmethod
    def of(cls, chunk: Chunk, cascade: Cascade, scores: Scores, form: OutputFormat) -> "Part":
        predictions = [
            replace(prediction, reason=record.reason) if isinstance(record, MalformedRecord) else prediction
            for record, prediction in zip(
                chunk.records, cascade.predictions(chunk.records, scores), strict=True
            )
        ]
        stages = Counter(MALFORMED if each.reason else each.stage for each in predictions)
        return cls(chunk.name, dict(stages), form.piece((each, None) for each in predictions))

    @property
    def rows(self) -> int:
        return sum(self.stages.values())
