"""Labelling a job's chunks into parts of its output: what any worker does, and this process as one."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import starmap
from typing import Protocol

from threadpoolctl import threadpool_limits

from labelpair_serve.batch.parts import MALFORMED, Chunk, Part, Scoring
from paircascade.abstention.precision import ThresholdFitter, report_precision
from paircascade.cascade import Cascade
from paircascade.explanations import Explainer
from paircascade.scores import Scores
from paircascade.storage.load import load_cascade
from paircascade.storage.save import read_training_rows
from paircore.io.malformed import MalformedRecord
from paircore.io.write.predictions import OutputFormat, OutputRow
from paircore.progress import Progress
from paircore.store.model_folder import ModelFolder

_TITLE_CHARACTERS_KEPT = 300
_CHUNKS_ON_A_GPU = 3
Save = Callable[[Part], None]
Advance = Callable[[int], None]


def load_for(folder: ModelFolder, scoring: Scoring, form: OutputFormat, progress: Progress) -> Cascade:
    cascade = load_cascade(folder, scoring.device, bulk=True, max_loss=scoring.max_loss)
    cascade.check_mode(scoring.rerank)
    cascade = replace(cascade, hierarchy=form.paths)
    if scoring.precision is not None:
        return report_precision(
            ThresholdFitter.read(folder, cascade).for_precision(cascade, scoring.precision, scoring.rerank),
            progress,
        )
    return ThresholdFitter.read(folder, cascade).with_review_flags(cascade) if form.keeps_columns else cascade


class PartMaker:
    """Scores a chunk and makes its part. Once it is made, it needs the model's folder no more."""

    def __init__(self, folder: ModelFolder, scoring: Scoring, form: OutputFormat, progress: Progress) -> None:
        self._scoring, self._form = scoring, form
        self._cascade = load_for(folder, scoring, form, progress)
        self._explainer = Explainer(self._cascade, read_training_rows(folder)) if form.keeps_columns else None

    def score(self, chunk: Chunk, advance: Callable[[int], None]) -> Scores:
        return self._cascade.score(chunk.records, self._scoring.rerank, advance)

    def part(self, chunk: Chunk, scores: Scores) -> Part:
        predictions, results = [], []
        for record, each in zip(chunk.records, self._cascade.predictions(chunk.records, scores), strict=True):
            predictions.append(
                replace(each, reason=record.reason) if isinstance(record, MalformedRecord) else each
            )
            if self._scoring.report:
                results.append((predictions[-1].to_dict(), record.title[:_TITLE_CHARACTERS_KEPT]))
        rows: Iterable[OutputRow] = map(OutputRow, predictions)
        if self._explainer:
            evidence = self._explainer.in_brief(chunk.records, predictions, scores)
            rows = starmap(OutputRow, zip(predictions, chunk.rows, evidence, strict=True))
        stages = Counter(MALFORMED if each.reason else each.stage for each in predictions)
        doubts = Counter[str](each.doubt for each in predictions if each.doubt)
        return Part(chunk.name, dict(stages), self._form.piece(rows), dict(doubts), results)


class Workers(Protocol):
    """Whatever labels a job's chunks: this process, or Ray."""

    folder: ModelFolder
    scoring: Scoring
    """Its device is never `auto`."""

    def label(self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance) -> None:
        """Save a part for each chunk, in any order. If `chunks` raises, first save those that it gave."""


class LocalWorker:
    """Labels a job's chunks in this process."""

    def __init__(self, folder: ModelFolder, scoring: Scoring, progress: Progress) -> None:
        self.folder, self._progress = folder, progress
        self.scoring = scoring.settled(folder)

    def label(self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance) -> None:
        if self.scoring.device == "cuda":
            self._label_side_by_side(chunks, form, save, advance)
        else:
            self._label_in_turn(chunks, form, save, advance)

    def _label_side_by_side(
        self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance
    ) -> None:
        """A GPU reads one chunk while the host tokenises and scores the others."""

        def write(chunk: Chunk, scoring: Future[Scores]) -> None:
            save(maker.part(chunk, scoring.result()))

        maker = PartMaker(self.folder, self.scoring, form, self._progress)
        writing: deque[Future[None]] = deque()
        # The limit is the whole process's, so threads that each set and lifted it would leave it at random.
        with (
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(1) as writer,
            ThreadPoolExecutor(_CHUNKS_ON_A_GPU) as scorers,
        ):
            for chunk in chunks:
                writing.append(writer.submit(write, chunk, scorers.submit(maker.score, chunk, advance)))
                if len(writing) > _CHUNKS_ON_A_GPU:
                    writing.popleft().result()
            for each in writing:
                each.result()

    def _label_in_turn(
        self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance
    ) -> None:
        """The next chunk is read and the last one written while the model runs, or loads."""

        def write(chunk: Chunk, scores: Scores) -> None:
            save(maker.part(chunk, scores))

        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            reading = reader.submit(next, chunks, None)
            writing: Future[None] | None = None
            maker = PartMaker(self.folder, self.scoring, form, self._progress)
            while chunk := reading.result():
                reading = reader.submit(next, chunks, None)
                scores = maker.score(chunk, advance)
                if writing:
                    writing.result()
                writing = writer.submit(write, chunk, scores)
            if writing:
                writing.result()
