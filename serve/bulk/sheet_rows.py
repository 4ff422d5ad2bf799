"""What `--keep-columns` adds to each of the user's rows."""

from collections.abc import Mapping
from typing import Any

from paircore.files.answer_rows import answer_cell
from paircore.files.corrections import CORRECTION, GUESS, NAMES, RUNNER_UP, carried_note
from paircore.files.prediction_writers import candidates_cell, paths_cell, yes_or_no
from paircore.files.sheet_writers import ADDED, CANDIDATES, EVIDENCE, PATH, REASON, REVIEW, SCORE
from paircore.labels import LabelSet
from paircore.predictions import Prediction

_DOUBTS = {"no_fit": "No label seems to fit.", "no_text": "There is no text."}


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
