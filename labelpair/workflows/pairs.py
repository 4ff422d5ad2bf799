"""Making a pair set, with hard negatives from lexical recall."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from labelpair.outputs.pair_sets import pair_set_output
from labelpair.workflows.loading.input_checks import paths_in
from labelpair.workflows.loading.training_data import Sources, load_training_data
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.training_set import TrainingSet
from paircascade.training.data import TrainingData
from paircore.progress import Progress
from paircore.settings.schema import Settings
from pairgen.io.pair_sets import PairSummary, write_pair_set

PairFormat = Literal["jsonl", "tsv", "parquet"]

# Telling which labels are easily confused takes no more rows than this.
_ROWS_TO_LEARN_FROM = 2_000
_ROWS_AT_ONCE = 2_000


def write_pairs(
    folder: Path,
    sources: Sources,
    settings: Settings,
    file_format: PairFormat,
    progress: Progress,
) -> PairSummary:
    with pair_set_output(folder, next(iter(paths_in(sources.labels)), None)) as draft:
        training_data, settings = load_training_data(sources, settings, progress)
        # Texts that fit no label need not be alike, so they give only negatives.
        training_data = replace(
            training_data, labels=training_data.labels.with_labels(training_data.labels.own)
        )
        with progress.step("Finding hard negatives"):
            candidates = _candidates(training_data, settings) if "hard" in settings.pairs.negatives else None
        with progress.step("Writing pairs"):
            return write_pair_set(
                draft,
                training_data.records,
                training_data.labels,
                candidates,
                settings.profiles,
                settings.pairs,
                seed=settings.seed,
                file_format=file_format,
            )


def _candidates(training_data: TrainingData, settings: Settings) -> np.ndarray:
    """Each row's likeliest labels, by a scorer that did not learn from that row."""
    records, targets = training_data.records, training_data.labels.targets(training_data.records)
    # Rows of rare labels come first, so that a sample has every label.
    commonness = np.where(targets, targets.sum(axis=0), len(records)).min(axis=1)
    order = np.argsort(np.random.default_rng(settings.seed).random(len(records)) * commonness)
    learnt, others = order[:_ROWS_TO_LEARN_FROM], order[_ROWS_TO_LEARN_FROM:]
    training_set = TrainingSet.gather(
        [records[row] for row in learnt], training_data.labels, multi_label=settings.task == "multi"
    )
    scorer, held_out = LexicalScorer.cross_fit(training_set, None, settings)
    scores = np.zeros(targets.shape, dtype=np.float32)
    scores[learnt] = held_out[: len(learnt)]
    for start in range(0, len(others), _ROWS_AT_ONCE):
        rows = others[start : start + _ROWS_AT_ONCE]
        scores[rows] = scorer.score([records[row] for row in rows])
    return np.argsort(-scores, axis=1, kind="stable")[:, : settings.recall.max_candidates]
