"""Making a pair set, with hard negatives from lexical recall."""

from pathlib import Path
from typing import Literal

import numpy as np

from labelpair.outputs.pair_sets import pair_set_output
from labelpair.workflows.intake import Sources, take_in
from paircore.progress import Progress
from paircore.settings import Settings
from pairgen.pair_files import PairSummary, write_pair_set
from recall.lexical import LexicalScorer
from recall.scorer import Lessons
from rerank.material import Material

# Telling which labels are easily confused takes no more rows than this.
_ROWS_TO_LEARN_FROM = 2_000
_ROWS_AT_ONCE = 2_000


def make_pairs(
    folder: Path,
    sources: Sources,
    settings: Settings,
    file_format: Literal["jsonl", "tsv", "parquet"],
    progress: Progress,
) -> PairSummary:
    with pair_set_output(folder, sources.labels) as draft:
        material, settings = take_in(sources, settings, progress)
        with progress.step("Finding hard negatives"):
            candidates = _candidates(material, settings) if "hard" in settings.pairs.negatives else None
        with progress.step("Writing pairs"):
            return write_pair_set(
                draft,
                material.records,
                material.labels,
                candidates,
                settings.profiles,
                settings.pairs,
                seed=settings.seed,
                file_format=file_format,
            )


def _candidates(material: Material, settings: Settings) -> np.ndarray:
    """Each row's likeliest labels, by a scorer that did not learn from that row."""
    records, targets = material.records, material.labels.targets(material.records)
    # Rows of rare labels come first, so that a sample has every label.
    commonness = np.where(targets, targets.sum(axis=0), len(records)).min(axis=1)
    order = np.argsort(np.random.default_rng(settings.seed).random(len(records)) * commonness)
    learnt, others = order[:_ROWS_TO_LEARN_FROM], order[_ROWS_TO_LEARN_FROM:]
    lessons = Lessons.gather(
        [records[row] for row in learnt], material.labels, multi_label=settings.task == "multi"
    )
    scorer, held_out = LexicalScorer.fit(lessons, settings)
    scores = np.zeros(targets.shape, dtype=np.float32)
    scores[learnt] = held_out[: len(learnt)]
    for start in range(0, len(others), _ROWS_AT_ONCE):
        rows = others[start : start + _ROWS_AT_ONCE]
        scores[rows] = scorer.score([records[row] for row in rows])
    return np.argsort(-scores, axis=1, kind="stable")[:, : settings.recall.max_candidates]
