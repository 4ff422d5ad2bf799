"""Groups of records, and splits that never divide one."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np

from paircore.near_copies.clusters import copy_leaders, root, roots
from paircore.near_copies.signatures import compared_text
from paircore.records import Record

_PUBLICATION = re.compile(r"(CN|EP|WO|DE|FR|GB|CA)[- ]?(\d{7,})[- ]?[ABC]\d?")
"""These offices publish an application and its grant under one number, with another kind code."""
_LARGE_GROUP = 100


def text_key(text: str) -> str:
    """Texts with the same key count as duplicates."""
    return "".join(text.split()).casefold()


def copy_numbers(records: Sequence[Record]) -> np.ndarray:
    """Number the sets of copies and near copies from 0."""
    return _numbered(_with_links(_near_copies(records), _same_texts(records)))


def group_numbers(records: Sequence[Record]) -> np.ndarray:
    """Number the groups from 0. Copies share one, as do a `group` and one application's publications."""
    return _groups(records, _near_copies(records), _exact_links(records))


def shares_group(records: Sequence[Record], others: Sequence[Record]) -> np.ndarray:
    """A mask of the records that are in a group with one of the others.

    In a very large group, such as documents that have a stock sentence in common, only a direct tie counts.
    """
    if not (records and others):
        return np.zeros(len(records), dtype=bool)
    both = [*records, *others]
    near_copies, links = _near_copies(both), _exact_links(both)
    groups = _groups(both, near_copies, links)
    small_groups = np.where(np.bincount(groups)[groups] <= _LARGE_GROUP, groups, -1 - np.arange(len(both)))
    ties = map(np.array, (small_groups, near_copies, *links))
    return np.any([np.isin(each[: len(records)], each[len(records) :]) for each in ties], axis=0)


def _groups(records: Sequence[Record], near_copies: list[int], links: Sequence[list[int]]) -> np.ndarray:
    above = _with_links(list(range(len(records))), *links)
    sizes = np.bincount(roots(above), minlength=len(above)).tolist()
    for row, leader in enumerate(near_copies):
        if row == leader or (one := root(above, row)) == (other := root(above, leader)):
            continue
        # Stock phrases would tie most documents together, if their sentences are the rows.
        if not (records[row].group and records[leader].group) or sizes[one] + sizes[other] <= _LARGE_GROUP:
            above[one] = other
            sizes[other] += sizes[one]
    return _numbered(above)


def _near_copies(records: Sequence[Record]) -> list[int]:
    return copy_leaders(list(map(compared_text, records)))


def _exact_links(records: Sequence[Record]) -> list[list[int]]:
    applications = (_PUBLICATION.fullmatch(record.id) for record in records)
    return [
        _same_texts(records),
        _first_rows(record.group for record in records),
        _first_rows(match and match.groups() for match in applications),
    ]


def _same_texts(records: Sequence[Record]) -> list[int]:
    """With the assignee, since a label's example may be all of a row's fields joined."""
    return _first_rows(text_key(record.text) for record in records)


def _first_rows(keys: Iterable[Hashable]) -> list[int]:
    """For each row, the first with its key. A blank key is no tie."""
    first: dict[Hashable, int] = {}
    return [first.setdefault(key, row) if key else row for row, key in enumerate(keys)]


def _with_links(above: list[int], *links: list[int]) -> list[int]:
    for row, other in chain.from_iterable(map(enumerate, links)):
        if row != other:
            above[root(above, row)] = root(above, other)
    return above


def _numbered(above: list[int]) -> np.ndarray:
    """In the order of the groups' first rows, whichever rows lead them."""
    _, firsts, groups = np.unique(roots(above), return_index=True, return_inverse=True)
    return np.unique(firsts[groups], return_inverse=True)[1]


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
