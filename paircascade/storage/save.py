"""Writing a cascade's parts into a model folder, and reading back its labels and texts."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from labelpair_rerank.candidates import CandidateTexts
from labelpair_rerank.fusion import RerankFusion
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import RerankSettings
from paircore.store.graphs import RERANKER
from paircore.store.model_folder import ModelFolder, with_tuples, write_arrays, write_json

RERANKER_VERSION = 1
HELD_OUT = "held-out.safetensors"
HEADINGS = "headings.json"
POOL = "pool.jsonl"
POOL_FEATURES = "pool.safetensors"


def write_rows(folder: Path, given: LabelSet, profiled: LabelSet, records: Sequence[Record]) -> None:
    """What the user said about the labels is kept apart from what was learnt, which can be learnt again."""
    write_json(folder / "labels.json", [asdict(label) for label in given])
    write_json(folder / "profiles.json", [asdict(label) for label in profiled])
    if given.headings:
        write_json(folder / HEADINGS, [asdict(label) for label in given.headings])
    write_records(folder / "rows.jsonl", records)


def write_records(path: Path, records: Sequence[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(asdict(record), ensure_ascii=False) + "\n" for record in records)


def read_labels(folder: ModelFolder, *, profiled: bool = False) -> LabelSet:
    """As the user gave them or, if `profiled`, with the keywords and examples that were learnt."""

    def read(name: str) -> list[Label]:
        return [Label(**with_tuples(values)) for values in folder.json(name)]

    headings = read(HEADINGS) if HEADINGS in folder.names else []
    return LabelSet(read("profiles.json" if profiled else "labels.json"), headings)


def read_training_rows(folder: ModelFolder) -> list[Record]:
    rows = map(json.loads, folder.content("rows.jsonl").splitlines())
    return [Record(**row | {"labels": tuple(row["labels"])}) for row in rows]


def write_rerank_stage(
    folder: Path,
    settings: RerankSettings,
    text_part: str,
    document_tokens: int,
    texts: CandidateTexts,
    rerank_fusion: RerankFusion,
) -> dict[str, Any]:
    """Returns the manifest's entry for the reranker."""
    values = {
        "text": text_part,
        "candidate_tokens": settings.candidate_tokens,
        "document_tokens": document_tokens,
        "verdict": rerank_fusion.state(),
    }
    write_json(folder / f"{RERANKER}.json", values | {"examples": [asdict(each) for each in texts.examples]})
    return {"type": settings.layout, "version": RERANKER_VERSION}


def write_pool(folder: Path, pool: Sequence[Record], features: np.ndarray | None) -> None:
    write_records(folder / POOL, pool)
    if features is not None:
        write_arrays(folder / POOL_FEATURES, {"features": features})


def read_pool(folder: ModelFolder) -> list[Record]:
    lines = folder.file(POOL).read_bytes().splitlines() if POOL in folder.names else []
    return [Record(**json.loads(line)) for line in lines]
