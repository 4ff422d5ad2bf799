"""Labelled rows from several files, where a later file may revise an earlier one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from labelpair.workflows.answer_checks import check_corrections, warn_of_answers
from paircore.files.columns import Columns
from paircore.files.origins import Origin, read_with_origins
from paircore.files.reading import Data
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import text_key

_PIECE = 4
_LEAST_SHARED_PIECES = 0.8


def read_revised(
    data: Data,
    columns: Columns,
    progress: Progress,
    *,
    trained_on: Columns | None = None,
    known: Collection[str] = (),
) -> list[Record]:
    """The records, less those that an answer in a later file replaces. A `known` label is no typo."""
    rows = read_with_origins(data, columns, trained_on=trained_on, progress=progress)
    warn_of_answers(rows, progress)
    check_corrections(rows, known, progress)
    records = [record for record, _ in rows]
    replaced: set[int] = set()
    changed, edited, strangers = [], [], []
    for places in _repeated_ids(rows):
        standing: dict[str, list[int]] = {}
        by_source = defaultdict(list)
        for place in places:
            by_source[rows[place][1].source].append(place)
        for own in by_source.values():
            earlier, standing = standing, {}
            for place in own:
                record, key = records[place], text_key(records[place].text)
                standing.setdefault(key, []).append(place)
                if key not in earlier and len(earlier) == len(own) == 1 and _alike(key, *earlier):
                    key = next(iter(earlier))
                    edited.append(record.id)
                if old := earlier.pop(key, None):
                    replaced.update(old)
                    records[place] = replace(record, group=record.group or records[old[0]].group)
                    if any(set(records[each].labels or ()) != set(record.labels or ()) for each in old):
                        changed.append(record.id)
                elif earlier:
                    strangers.append(record.id)
            standing |= earlier
    if replaced:
        progress.note(
            f"A later file replaces {len(replaced):,} of the rows, which have the same id and text."
        )
    for ids, what in (
        (changed, "A later file changes the labels of {}."),
        (edited, "A later file changes the text of {} a little. The later text is used."),
        (
            strangers,
            "Files have different texts under {}. Both are kept; to replace a row, delete the old one.",
        ),
    ):
        if ids:
            progress.warn(what.format(f"the id {ids[0]!r}" + f" and {len(ids) - 1:,} more" * (len(ids) > 1)))
    return [record for place, record in enumerate(records) if place not in replaced]


def _repeated_ids(rows: Sequence[tuple[Record, Origin]]) -> Iterator[list[int]]:
    """The places of each id that repeats. A row number is no id, and a row with no answer revises nothing."""
    places = defaultdict(list)
    for place, (record, origin) in enumerate(rows):
        if origin.has_id and record.labels is not None and record.text:
            places[record.id].append(place)
    return (each for each in places.values() if len(each) > 1)


def _alike(one: str, other: str) -> bool:
    """Whether one text could be the other with a typo mended."""
    ours, theirs = ({text[at : at + _PIECE] for at in range(len(text))} for text in (one, other))
    return 2 * len(ours & theirs) >= _LEAST_SHARED_PIECES * (len(ours) + len(theirs))
