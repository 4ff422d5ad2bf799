"""Choosing among the columns that could hold the user's own labels."""

from collections.abc import Collection

from paircore.io.columns.cell_kinds import list_items
from paircore.io.columns.header import Header
from paircore.io.columns.known_names import GUESS, LABEL_HINT, MINE, PREDICTION, WEAK_HINT
from paircore.io.labels.detection import hinted_label_columns, repeating_columns, yes_no_columns
from paircore.io.labels.levels import level_sets, says_only_level
from paircore.io.labels.marks import are_ticks, are_words, is_yes

CHOOSE = "Choose with --label-col NAME."

_LEAST_SHARE_WITH_NO_FLAG = 0.05


def own_label_columns(
    header: Header, taken: Collection[str | None], marks: list[str], *, by_content: bool
) -> list[str]:
    """One column, or one for each level; none if the `marks` or the codes are all there is.

    Without `by_content`, a column needs a name that speaks of labels, and ambiguity is no error.
    """
    taken, has_ticks = {*taken, *marks}, bool(marks) and are_ticks(header, marks)
    levels = level_sets(header, taken)
    taken.update(name for names in levels for name in names)
    hinted = levels + [[name] for name in hinted_label_columns(header, taken)]
    best = max((_strength(header, names[0]) for names in hinted), default=0)
    candidates = hinted = [names for names in hinted if _strength(header, names[0]) == best]
    is_open = not hinted or (header.is_export and not best)
    # Beside a model's output, a column that repeats tells how that was made.
    is_open &= not any(PREDICTION.search(header.keys[name]) for name in header.unknown(()))
    if is_open and not has_ticks and (by_content or header.has(GUESS)):
        others = repeating_columns(header, taken) or (
            [] if marks or hinted else yes_no_columns(header, taken)
        )
        candidates = hinted + [[name] for name in others if [name] not in hinted]
    if header.has(GUESS) and (predicted := _labels_in(header, header.matching([GUESS]))):
        # Beside a model's predictions, its labels show which column is the user's.
        fitting = [names for names in candidates if predicted & _labels_in(header, names)]
        candidates = fitting or (hinted if len(hinted) == 1 and best else [])
    if not candidates:
        return []
    choices = [",".join(names) for names in candidates]
    if marks and (has_ticks or not (hinted or _are_flags(header, marks))):
        choices.append(",".join(marks))
    if len(choices) > 1 and not by_content:
        return []
    header.only(choices, "the label", CHOOSE)
    return candidates[0]


def _strength(header: Header, name: str) -> int:
    """How plainly a name says that these are the user's own labels."""
    key = header.keys[name]
    if MINE.search(key):
        return 2
    return int(says_only_level(key) or bool(LABEL_HINT.search(key) and not WEAK_HINT.search(key)))


def _labels_in(header: Header, names: list[str]) -> set[str]:
    return {item for name in names for text in set(header.filled(name)) for item in list_items(text)}


def _are_flags(header: Header, marks: list[str]) -> bool:
    """A database answers yes or no about each patent, and unlike labels, its answers may all be no."""
    if not ((header.is_export or header.known_as("publication", ())) and are_words(header, marks)):
        return False
    rows = header.rows[: header.sample_size]
    answers = ([header.text(row, name) for name in marks] for row in rows)
    all_no = sum(all(texts) and not any(map(is_yes, texts)) for texts in answers)
    return all_no >= _LEAST_SHARE_WITH_NO_FLAG * len(rows)
