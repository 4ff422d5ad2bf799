"""Groups of records, and splits that never divide one."""

from collections.abc import Sequence

import numpy as np

from paircore.records import Record


def text_key(text: str) -> str:
    """Texts with the same key count as duplicates."""
    return "".join(text.split()).casefold()


def group_numbers(records: Sequence[Record]) -> np.ndarray:
    """Number the groups from 0. Duplicate texts share a group, as do records with the same `group`."""
    leader = list(range(len(records)))

    def find(row: int) -> int:
        while leader[row] != row:
            leader[row] = leader[leader[row]]
            row = leader[row]
        return row

    first_row: dict[tuple[str, str], int] = {}
    for row, record in enumerate(records):
        leader[find(row)] = find(first_row.setdefault(("text", text_key(record.text)), row))
        if record.group is not None:
            leader[find(row)] = find(first_row.setdefault(("group", record.group), row))
    return np.unique([find(row) for row in range(len(records))], return_inverse=True)[1]


def assign_folds(targets: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Give each row a fold, keeping groups whole and spreading every label as evenly as they allow."""
    # "None fits" is spread like one more label.
    classes = np.column_stack([targets, ~targets.any(axis=1)])
    totals = np.maximum(classes.sum(axis=0), 1)
    members = rows_by_group(groups)
    order = np.random.default_rng(seed).permutation(len(members))
    held = np.zeros((folds, classes.shape[1]))
    fold_of_row = np.zeros(len(groups), dtype=np.int64)
    sizes = np.zeros(folds)
    for group in sorted(order, key=lambda group: -len(members[group])):
        rows = members[group]
        share = classes[rows].sum(axis=0) / totals
        fold = np.lexsort((sizes, (held @ share).round(9)))[0]
        held[fold] += share
        sizes[fold] += len(rows)
        fold_of_row[rows] = fold
    return fold_of_row


def hold_out(targets: np.ndarray, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark about `share` of the rows, as whole groups. No row is marked if there is only one group."""
    if share <= 0:
        return np.zeros(len(groups), dtype=bool)
    folds = max(2, round(1 / share))
    fold_of_row = assign_folds(targets, groups, folds, seed)
    sizes = np.bincount(fold_of_row, minlength=folds)
    usable = np.flatnonzero((sizes > 0) & (sizes < len(groups)))
    if not len(usable):
        return np.zeros(len(groups), dtype=bool)
    return fold_of_row == usable[np.abs(sizes[usable] - share * len(groups)).argmin()]


def rows_by_group(groups: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
