"""From a user's unlabelled texts to a backbone that knows their field."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from labelpair.outputs.rule import reserved
from paircore.errors import DataError
from paircore.extras import require_extra
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.io.read.sources import Data
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.backbones import BACKBONES
from paircore.splits import group_numbers, text_key
from paircore.store.backbone_identity import files_checksum
from pairgen.templates import detect_language, render
from pairtrain.pretraining.plan import Plan

MAX_TEXTS = 1_000_000
MAX_CHARACTERS = 200_000_000
_FEWEST_TEXTS = 10
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 128


def pretrain_into(
    output: Path,
    data: Data,
    columns: Columns,
    backbone: str | None,
    plan: Plan,
    device: str,
    progress: Progress,
) -> dict[str, Any]:
    """Run, resume or, if it has ended, just report the job. The report has the held-out losses."""
    require_extra("train", "Pre-training")
    with reserved(output):
        records = _distinct_records(data, columns, progress)
        texts, held_out = _split(records, plan.seed)

        from pairtrain.backbones.loading import load_language_model
        from pairtrain.loop import training_device
        from pairtrain.pretraining.pretrainer import Pretrainer
        from pairtrain.pretraining.run_folder import RunFolder

        backbone = backbone or BACKBONES[detect_language(records)].recall
        job = {f"--{name.replace('_', '-')}": value for name, value in asdict(plan).items()}
        job |= {"--backbone": files_checksum(backbone), "its texts": _texts_checksum(records)}
        folder, place = RunFolder(output, job), training_device(device)
        if folder.report:
            progress.note(f"{output} already holds the result of this run.")
            return folder.report
        with progress.step("Loading the backbone"):
            model = load_language_model(backbone)
        if model.word_head is None:
            progress.warn(
                f"{backbone} has no head for masked words, so it learns by SimCSE alone. For masked language "
                "modelling, give --backbone a model such as google-bert/bert-base-uncased."
            )
        progress.note(
            f"{len(texts):,} texts to learn from and {len(held_out):,} held out; {backbone} on {place}."
        )
        report = Pretrainer(model, texts, held_out, plan, place, progress).run(folder)
        if not report["loss_after"] < report["loss_before"]:
            progress.warn(
                "The held-out loss did not fall. Try more texts, another length or a lower --learning-rate."
            )
        return report


def _distinct_records(data: Data, columns: Columns, progress: Progress) -> list[Record]:
    distinct: dict[bytes, Record] = {}
    rows = characters = 0
    for record in read_records(data, columns, labels="ignore", progress=progress):
        rows += 1
        key = text_key(record.text)
        if key and (digest := hashlib.sha256(key.encode()).digest()) not in distinct:
            distinct[digest] = record
            characters += len(record.text)
        if len(distinct) > MAX_TEXTS or characters > MAX_CHARACTERS:
            raise DataError(
                f"The input is past the limit of {MAX_TEXTS:,} texts and {MAX_CHARACTERS:,} characters. "
                "Use a sample of it."
            )
    if len(distinct) < _FEWEST_TEXTS:
        raise DataError(
            f"Pre-training needs at least {_FEWEST_TEXTS} distinct texts, and the {rows:,} rows have "
            f"{len(distinct)}. Add texts, or name the right column with --text-col."
        )
    if len(distinct) < rows:
        progress.warn(f"Left out {rows - len(distinct):,} of the rows, which are blank or repeat a text.")
    return list(distinct.values())


def _split(records: Sequence[Record], seed: int) -> tuple[list[str], list[str]]:
    """The texts to learn from, and whole groups to measure the loss on."""
    groups = group_numbers(records)
    sizes = np.bincount(groups)
    wanted = np.clip(len(records) * _HELD_OUT_SHARE, 2, _MOST_HELD_OUT)
    order = np.random.default_rng(seed).permutation(len(sizes))
    # A large group is held out only if the small ones are not enough.
    order = order[np.argsort(np.maximum(sizes[order], wanted), kind="stable")]
    held = np.isin(groups, order[: np.searchsorted(sizes[order].cumsum(), wanted) + 1])
    if held.all():
        raise DataError("Nearly all the texts are in one group, so none can be held out. Check --group-col.")
    texts, held_out = (list(map(render, compress(records, side))) for side in (~held, held))
    return texts, held_out


def _texts_checksum(records: Sequence[Record]) -> str:
    digest = hashlib.sha256()
    for record, group in zip(records, group_numbers(records).tolist(), strict=True):
        digest.update(json.dumps([render(record), group]).encode())
    return digest.hexdigest()
