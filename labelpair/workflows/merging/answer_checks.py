"""Slips in the answers that people have typed, after `suggest` or beside a model's guesses."""

import re
from collections.abc import Collection, Sequence

from labelpair.workflows.taxonomy.label_set import list_labels
from paircore.errors import DataError
from paircore.io.annotation.corrections import CONFIRMED, CORRECTION
from paircore.io.read.origins import Origin
from paircore.progress import Progress
from paircore.records import Record


def warn_of_answers(rows: Sequence[tuple[Record, Origin]], progress: Progress) -> None:
    if disputed := [record.id for record, origin in rows if origin.disputed]:
        progress.warn(
            f"The annotations of {len(disputed):,} of the tasks disagree, first at the id {disputed[0]!r}. "
            "The commonest answer is used, or else the last."
        )
    # A slip of the keyboard would otherwise become a label unseen.
    first_source: dict[str, Origin] = {}
    for record, origin in rows:
        for label in record.labels or ():
            first_source.setdefault(label, origin)
    oldest = min((origin.source for origin in first_source.values()), default=0)
    padded = {label.lstrip("0") or "0": label for label in first_source if re.fullmatch(r"0\d+", label)}
    if bare := [label for label in first_source if label in padded]:
        progress.warn(
            f"{bare[0]!r} and {padded[bare[0]]!r} count as two labels. A spreadsheet program drops such "
            "zeros when it saves a CSV file; put them back, or work in .xlsx."
        )
    if new := [
        label for label, origin in first_source.items() if origin.suggested and origin.source > oldest
    ]:
        progress.warn(f"The answers bring the new {list_labels(new)}. Check the spelling.")


def check_corrections(
    rows: Sequence[tuple[Record, Origin]], known: Collection[str], progress: Progress
) -> None:
    guessed = {label for labels in {origin.guessed for _, origin in rows} for label in labels}
    if guessed and all(record.labels is None for record, _ in rows):
        raise DataError(
            "The sheet holds only a model's guesses, which are not learnt from. In the column "
            f"{CORRECTION}, type the right label, or {CONFIRMED} to accept the guess. If another column "
            "has your own labels, name it with --label-col."
        )
    corrected = [record for record, origin in rows if origin.corrected]
    if corrected:
        progress.note(f"{len(corrected):,} of the rows have a correction.")
    if typed := [record.id for record, origin in rows if origin.typed_over]:
        progress.note(
            f"In {len(typed):,} of them, first {typed[0]!r}, it is typed over the model's answer. "
            f"The usual place is {CORRECTION}."
        )
    seen = guessed.union(known, *(record.labels or () for record, origin in rows if not origin.corrected))
    if new := sorted({label for record in corrected for label in record.labels or ()} - seen):
        progress.warn(
            f"Only the corrections have the {list_labels(new)}. Check the spelling. "
            f"To accept a guess, type {CONFIRMED}."
        )
