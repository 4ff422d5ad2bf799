"""A model of the generated patents, whose stages each take the share of rows that they do on real ones."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.commands import labelpair
from benchmarks.gpu.inputs import Workspace
from labelpair_recall.shortlist import margins
from paircascade.cascade import Cascade
from paircascade.storage.load import load_cascade
from paircascade.storage.save import RerankerState
from paircore.io.read.records import read_records
from paircore.records import Record
from paircore.store.model_folder import ModelFolder, seal, write_json

SHARES_STOPPING = (0.25, 0.55)
"""Of all rows: at the n-grams, and at the title."""
SHARE_RERANKED = 0.1
_GATED_ROWS = 1000


def train(workspace: Workspace, export: Mapping[str, str]) -> float:
    """Returns the seconds. Tuning would change no time in predicting, so there is none."""
    settings = workspace.folder / "settings.toml"
    formats = "".join(f"export.{device} = {json.dumps(name)}\n" for device, name in export.items())
    settings.write_text(f"{formats}rerank.epochs = 0\nrerank.held_out_share = 0.05\n")
    options = ("--backbone", workspace.backbone, "--config", settings, "--device", workspace.device)
    return labelpair("train", workspace.training_file, "-o", workspace.model, *options).seconds


def first_patents(workspace: Workspace, count: int) -> list[Record]:
    return list(islice(read_records(workspace.batch_file, labels="ignore"), count))


def load(workspace: Workspace) -> Cascade:
    return load_cascade(ModelFolder(workspace.model), workspace.device, bulk=True)


def set_gates(workspace: Workspace) -> None:
    """Random weights earn no exit, so each margin becomes a quantile of the leads on the batch."""
    cascade, folder = load(workspace), ModelFolder(workspace.model)
    scores = cascade.score(first_patents(workspace, _GATED_ROWS), "never", every_stage=True)
    pending, exits = np.ones(len(scores.exit), dtype=bool), []
    for at, (each, share) in enumerate(zip(cascade.recall.exits, SHARES_STOPPING, strict=True)):
        leads = margins(scores.early[:, at], None)
        margin = float(np.quantile(leads[pending], 1 - share / pending.mean()))
        exits.append(asdict(replace(each, margin=margin)))
        pending &= leads < margin
    rerank_margin = np.quantile(margins(scores.recalled[pending], None), SHARE_RERANKED / pending.mean())
    reranker = RerankerState.read(folder)
    assert reranker
    fusion = replace(reranker.rerank_fusion, rerank_margin=float(rerank_margin))
    replace(reranker, rerank_fusion=fusion).write(folder.path)
    write_json(folder.path / "recall.json", folder.json("recall.json") | {"exits": exits})
    seal(folder.path, folder.manifest)


def stage_shares(cascade: Cascade, records: list[Record]) -> dict[str, Any]:
    """What the gates come to. The rows that are reranked are among those of the abstract."""
    scores = cascade.score(records, "auto")
    stops = np.bincount(scores.exit % (len(SHARES_STOPPING) + 1), minlength=3) / len(records)
    candidates = scores.reranked.sum(axis=1)
    return dict(zip(("ngrams", "title", "abstract"), stops, strict=True)) | {
        "reranked": (candidates > 0).mean(),
        "candidates_a_reranked_row": candidates[candidates > 0].mean(),
    }
