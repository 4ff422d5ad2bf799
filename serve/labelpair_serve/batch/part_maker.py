"""Labelling a chunk and making its part of the output, in this process or on a Ray worker."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from labelpair_serve.batch.parts import MALFORMED, Chunk, Part, Scoring
from paircascade.cascade import Cascade, Scores
from paircascade.explanations import Explainer
from paircascade.held_out import HeldOut, announced
from paircascade.storage.load import load_cascade
from paircascade.storage.save import read_training_rows
from paircore.io.annotation.answers import answer_cell
from paircore.io.annotation.corrections import CORRECTION, GUESS, NAMES, RUNNER_UP, carried_note
from paircore.io.malformed import MalformedRecord
from paircore.io.write.predictions import OutputFormat, candidates_cell, paths_cell, yes_or_no
from paircore.io.write.tagged_sheets import (
    ADDED,
    CANDIDATES,
    EVIDENCE,
    PATH,
    REASON,
    REVIEW,
    SCORE,
    SheetFormat,
)
from paircore.labels import LabelSet
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.store.model_folder import ModelFolder

_DOUBTS = {"no_fit": "No label seems to fit.", "no_text": "There is no text."}
_TITLE_CHARACTERS_KEPT = 300


def sheet_row(
    row: Mapping[str, Any], prediction: Prediction, evidence: str, labels: LabelSet, *, flat: bool
) -> dict[str, Any]:
    """A row of an earlier result gets new results, and keeps its correction. A `flat` one has no lists."""

    def describe(label: str) -> str:
        name = labels.name_of(label)
        return label if name.replace(" ", "_") in ("", label.replace(" ", "_")) else f"{label} {name}"

    answer, candidates = prediction.labels, prediction.candidates
    names = [labels.name_of(label) or label for label in answer]
    added: dict[str, Any] = {
        GUESS: answer,
        NAMES: names,
        PATH: prediction.paths,
        SCORE: candidates[0].score if candidates else None,
        RUNNER_UP: next((each.label for each in candidates if each.label not in answer), None),
        CANDIDATES: prediction.to_dict()["candidates"],
        EVIDENCE: " ".join(
            filter(None, (carried_note(row.get(CORRECTION)), _DOUBTS.get(prediction.doubt or ""), evidence))
        ),
        REVIEW: prediction.review,
        CORRECTION: row.get(CORRECTION) if row.get(CORRECTION) != "" else None,
        REASON: prediction.reason,
    }
    if flat:
        added |= {
            # A blank is no answer, where "none fits" is one.
            GUESS: answer_cell(answer, several=True) if answer or not prediction.review else None,
            PATH: paths_cell(prediction.paths or []),
            CANDIDATES: candidates_cell(candidates, describe),
            REVIEW: yes_or_no(prediction.review),
        }
    unused = [name for name in (PATH, REASON) if added[name] is None]
    own = {name: cell for name, cell in row.items() if name not in ADDED}
    return own | {name: cell for name, cell in added.items() if name not in unused}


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
            self._explainer = Explainer(self._cascade, read_training_rows(folder))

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
        evidence = self._explainer.in_brief(chunk.records, predictions, scores)
        return form.piece_of_rows(
            sheet_row(*each, self._cascade.labels, flat=form.suffix != ".jsonl")
            for each in zip(chunk.rows, predictions, evidence, strict=True)
        )
