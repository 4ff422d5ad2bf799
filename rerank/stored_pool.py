"""The unlabelled texts that a model learnt from. Its folder keeps them, so that it can learn them again."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from paircore.model_folder import ModelFolder, write_arrays
from paircore.records import Record
from rerank.storage import write_records

POOL = "pool.jsonl"
POOL_FEATURES = "pool.safetensors"


def write_pool(folder: Path, pool: Sequence[Record], features: np.ndarray | None) -> None:
    write_records(folder / POOL, pool)
    if features is not None:
        write_arrays(folder / POOL_FEATURES, {"features": features})


def read_pool(folder: ModelFolder) -> list[Record]:
    lines = folder.file(POOL).read_bytes().splitlines() if POOL in folder.names else []
    return [Record(**json.loads(line)) for line in lines]
