"""Choosing what to label next, with a model or before there is one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelpair.workflows.hierarchy import arrange, with_code_parents
from labelpair.workflows.open_rows import PoolFiles, open_rows
from labelpair.workflows.recollection import trained_columns, watch_fields
from labelpair.workflows.taxonomy import named
from paircore.files.answer_writers import Batch, Pick
from paircore.files.columns import Columns
from paircore.files.label_table import read_label_table
from paircore.labels import LabelSet
from paircore.model_folder import ModelFolder
from paircore.predictions import Candidate
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from pairgen.templates import detect_language
from recall.choosing import answers
from recall.encoder import EncoderScorer
from recall.model import Recall, fit_recall
from recall.picking import Learner, Pool, evidence_of, pick
from recall.scorer import Lessons
from recall.spread import map_texts
from recall.uncertainty import Strategy
from recall.views import read_features
from rerank.material import Material
from rerank.storage import load_cascade, read_training_rows
from rerank.training import cascade_trainer

_TEXTS_AT_ONCE = 2048
_SCORE_DIGITS = 3


@dataclass(frozen=True)
class Order:
    files: PoolFiles
    count: int
    strategy: Strategy
    seed: int
    device: str


def suggest_with_model(model: Path, order: Order, progress: Progress) -> Batch:
    folder = ModelFolder(model)
    training = read_training_rows(folder)
    records = open_rows(order.files, trained_columns(folder), training, progress)
    records = list(watch_fields(iter(records), folder, progress))
    _warn_if_short(records, order, progress)
    cascade = load_cascade(folder, order.device, bulk=True)
    recall, known = cascade.recall, len(training)
    encoded = None
    if cascade.encoder:
        stored = next(scorer.features for scorer in recall.scorers if isinstance(scorer, EncoderScorer))
        with progress.step("Reading the texts", len(records)) as advance:
            found = read_features(cascade.encoder, cascade.views, records, advance)
        encoded = np.concatenate([stored[:known], found])
    with progress.step("Choosing"):
        places = map_texts([*training, *records], encoded, order.seed)
        pool = Pool(records, None if encoded is None else encoded[known:], places[known:])
        learner = Learner(recall, cascade.labels.targets(training), places[:known])
        chosen = pool.part(pick(pool, learner, order.count, order.strategy, order.seed))
        return Batch(
            list(_guessed(chosen, recall, cascade.labels)), cascade.labels, recall.fusion.multi_label
        )


def suggest_cold(table: Path | None, settings: Settings, order: Order, progress: Progress) -> Batch:
    """Typical texts from all over the pool, with guesses if the label table says what the labels mean."""
    given = read_label_table(table, order.files.columns.encoding) if table else []
    labels = arrange(
        with_code_parents([named(label) for label in given], order.files.columns.label_level), ()
    )
    records = open_rows(order.files, Columns(language=settings.language), [], progress)
    _warn_if_short(records, order, progress)
    described = LabelSet(label for label in labels if label.wording or label.keywords or label.examples)
    lessons = Lessons.gather([], described, multi_label=False) if len(described) > 1 else None
    without_reranker = settings.rerank.model_copy(update={"enabled": False})
    settings = settings.model_copy(
        update={"language": settings.language or detect_language(records), "rerank": without_reranker}
    )
    with cascade_trainer(
        Material(records, labels), settings, order.device, progress, portable=False
    ) as trainer:
        bench = trainer.bench
        encoded = bench.features(records, progress) if bench else None
        wordings = bench.features(lessons.records, progress) if bench and lessons else None
    with progress.step("Choosing"):
        pool = Pool(records, encoded, map_texts(records, encoded, order.seed))
        chosen = pool.part(pick(pool, None, order.count, order.strategy, order.seed))
        if lessons:
            picks = list(_guessed(chosen, fit_recall(lessons, wordings, settings)[0], described))
        else:
            picks = [Pick(record) for record in chosen.records]
    return Batch(picks, labels, settings.task == "multi")


def _warn_if_short(records: Sequence[Record], order: Order, progress: Progress) -> None:
    if order.count > len(records):
        progress.warn(
            f"-n is {order.count:,}, but the pool has only {len(records):,} to label. All are taken."
        )


def _guessed(chosen: Pool, recall: Recall, labels: LabelSet) -> Iterator[Pick]:
    for start in range(0, len(chosen.records), _TEXTS_AT_ONCE):
        part = chosen.part(np.arange(len(chosen.records))[start : start + _TEXTS_AT_ONCE])
        chances = recall.fusion.chances(evidence_of(recall, part))
        for record, own, answered in zip(
            part.records, chances, answers(chances, recall.threshold), strict=True
        ):
            best = np.argsort(-own, kind="stable")[: answered.sum() + 1].tolist()
            candidates = [Candidate(labels.ids[at], round(float(own[at]), _SCORE_DIGITS)) for at in best]
            yield Pick(record, tuple(labels.ids[at] for at in best if answered[at]), candidates)
