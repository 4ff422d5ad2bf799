"""Labelling a chunk and making its part of the output, in this process or on a Ray worker."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from paircore.files.malformed import MalformedRecord
from paircore.files.prediction_writers import OutputFormat
from paircore.files.sheet_writers import SheetFormat
from paircore.model_folder import ModelFolder
from paircore.predictions import Prediction
from paircore.progress import Progress
from rerank.cascade import Cascade, Scores
from rerank.evidence import Witness
from rerank.precision import HeldOut, announced
from rerank.storage import load_cascade, read_training_rows
from serve.bulk.parts import MALFORMED, Chunk, Part
from serve.bulk.scoring import Scoring
from serve.bulk.sheet_rows import sheet_row

_TITLE_CHARACTERS_KEPT = 300


def load_for(folder: ModelFolder, scoring: Scoring, form: OutputFormat, progress: Progress) -> Cascade:
    cascade = load_cascade(folder, scoring.device, bulk=True, max_loss=scoring.max_loss)
    cascade.check_mode(scoring.rerank)
    cascade = replace(cascade, hierarchy=form.paths)
    if scoring.precision is not None:
        return announced(
            HeldOut.read(folder, cascade).aim(cascade, scoring.precision, scoring.rerank), progress
        )
    return HeldOut.read(folder, cascade).marking(cascade) if isinstance(form, SheetFormat) else cascade


class PartMaker:
    """Once it is made, it needs the folder no more."""

    def __init__(self, folder: ModelFolder, scoring: Scoring, form: OutputFormat, progress: Progress) -> None:
        self._scoring, self._form = scoring, form
        self._cascade = load_for(folder, scoring, form, progress)
        if isinstance(form, SheetFormat):
            self._witness = Witness(self._cascade, read_training_rows(folder))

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
        stages = Counter(MALFORMED if each.reason else each.stage for each in predictions)
        doubts = Counter[str](each.doubt for each in predictions if each.doubt)
        return Part(chunk.name, dict(stages), self._piece(chunk, predictions, scores), dict(doubts), results)

    def _piece(self, chunk: Chunk, predictions: list[Prediction], scores: Scores) -> bytes:
        form = self._form
        if not isinstance(form, SheetFormat):
            return form.piece((each, None) for each in predictions)
        evidence = self._witness.in_brief(chunk.records, predictions, scores)
        return form.piece_of_rows(
            sheet_row(*each, self._cascade.labels, flat=form.suffix != ".jsonl")
            for each in zip(chunk.rows, predictions, evidence, strict=True)
        )
