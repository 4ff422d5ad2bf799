"""A batch job's unit of work: a chunk of records, how it is scored, and the part that it becomes."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

from paircascade.cascade import RerankMode
from paircore.io.malformed import MalformedRecord
from paircore.onnx.runtime import DeviceChoice, choose_device
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

MALFORMED = "malformed"
"""Counted apart from the rows that are skipped for lack of text."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive records that are labelled and stored together."""

    name: str
    """Its number and a digest, so that a part is only ever reused for the same rows, labelled alike."""
    records: list[Record]
    rows: list[dict[str, Any]]
    """Each record's every cell, if they are to be kept."""

    @classmethod
    def of(
        cls,
        number: int,
        records: list[Record],
        rows: list[dict[str, Any]],
        terms_checksum: str,
        *,
        with_codes: bool = False,
    ) -> "Chunk":
        words = [terms_checksum, *map(repr, rows)]
        for record in records:
            reason = record.reason if isinstance(record, MalformedRecord) else ""
            words += (record.id, reason, str(len(record.fields)), *record.fields, *record.fields.values())
            words += [" ".join(record.codes)] if with_codes else []
        digest = hashlib.sha256("\0".join(words).encode("utf-16-le", "surrogatepass"))
        return cls(f"{number:08}-{digest.hexdigest()[:32]}", records, rows)


@dataclass(frozen=True)
class Part:
    """A labelled chunk: its piece of the output, and its counts."""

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


@dataclass(frozen=True)
class Scoring:
    """How a job scores its rows. It is stored with the job, so each field is JSON, named as its option."""

    rerank: RerankMode = "auto"
    device: DeviceChoice = "auto"
    max_loss: float | None = None
    precision: float | None = None
    report: bool = False
    """The parts then keep each row's whole prediction too."""

    def settled(self, folder: ModelFolder, has_gpu: bool | None = None) -> "Scoring":
        """With the device that `auto` means: on this machine, or on others that do or don't have a GPU."""
        if self.device != "auto":
            return self
        if not has_graphs(folder) or has_gpu is False:
            return replace(self, device="cpu")
        return replace(self, device="cuda" if has_gpu else choose_device("auto"))


def uses_codes(folder: ModelFolder) -> bool:
    """Whether a row's codes can change its result. If not, they are no part of a chunk's name."""
    return any(entry["type"] in ("codes", "rules") for entry in folder.manifest["scorers"])


def has_graphs(folder: ModelFolder) -> bool:
    return any(name.endswith(".onnx") for name in folder.names)
