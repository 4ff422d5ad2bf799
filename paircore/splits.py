"""Groups of records, and splits that never divide one."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from paircore.near_copies.clusters import cluster, copy_leaders, root, roots
from paircore.near_copies.signatures import Signatures, compared_text
from paircore.records import Record

_PUBLICATION = re.compile(r"(CN|EP|WO|DE|FR|GB|CA)[- ]?(\d{7,})[- ]?[ABC]\d?")
"""These offices publish an application and its grant under one number, with another kind code."""
_LARGE_GROUP = 100


def text_key(text: str) -> str:
    """Texts with the same key count as duplicates."""
    return "".join(text.split()).casefold()


def copy_numbers(records: Sequence[Record]) -> np.ndarray:
    """Number the sets of copies and near copies from 0."""
    return _numbered(_with_links(_near_copies(records), _first_rows(_keys(records)[:1])))


def group_numbers(records: Sequence[Record]) -> np.ndarray:
    """Number the groups from 0. Copies share one, as do a `group` and one application's publications."""
    return _groups(_near_copies(records), _keys(records))


def shares_group(records: Sequence[Record], others: Sequence[Record]) -> np.ndarray:
    """A mask of the records that are in a group with one of the others.

    In a very large group, such as documents that have a stock sentence in common, only a direct tie counts.
    """
    if not (records and others):
        return np.zeros(len(records), dtype=bool)
    both = [*records, *others]
    near_copies, keys = _near_copies(both), _keys(both)
    groups = _groups(near_copies, keys)
    small_groups = np.where(np.bincount(groups)[groups] <= _LARGE_GROUP, groups, -1 - np.arange(len(both)))
    ties = map(np.array, (small_groups, near_copies, *_first_rows(keys)))
    return np.any([np.isin(each[: len(records)], each[len(records) :]) for each in ties], axis=0)


class GroupFinder:
    """`group_numbers` for a stream of records, of which it keeps about 300 bytes each."""

    def __init__(self) -> None:
        self._signatures, self._keys = [Signatures.of([])], [_keys([])]

    def add(self, records: Sequence[Record]) -> None:
        self._signatures.append(Signatures.of(list(map(compared_text, records))))
        self._keys.append(_keys(records))

    def numbers(self) -> np.ndarray:
        self._signatures = [Signatures.joined(self._signatures)]
        return _groups(cluster(self._signatures[0])[0].tolist(), np.hstack(self._keys))


def _groups(near_copies: list[int], keys: np.ndarray) -> np.ndarray:
    above = _with_links(list(range(len(near_copies))), _first_rows(keys))
    sizes, has_group = np.bincount(roots(above), minlength=len(above)).tolist(), keys[1] != 0
    for row, leader in enumerate(near_copies):
        if row == leader or (one := root(above, row)) == (other := root(above, leader)):
            continue
        # Stock phrases would tie most documents together, if their sentences are the rows.
        if not (has_group[row] and has_group[leader]) or sizes[one] + sizes[other] <= _LARGE_GROUP:
            above[one] = other
            sizes[other] += sizes[one]
    return _numbered(above)


def _near_copies(records: Sequence[Record]) -> list[int]:
    return copy_leaders(list(map(compared_text, records)))


def _keys(records: Sequence[Record]) -> np.ndarray:
    """Three rows of hashes, with 0 for none: of the texts, of the groups and of the applications.

    The text is whole here, since a label's example may be all of a row's fields joined.
    """
    applications = (_PUBLICATION.fullmatch(record.id) for record in records)
    kinds = (
        (text_key(record.text) for record in records),
        (record.group for record in records),
        (match and match[1] + match[2] for match in applications),
    )
    return np.array([[hash(key) if key else 0 for key in keys] for keys in kinds], dtype=np.int64)


def _first_rows(keys: np.ndarray) -> list[list[int]]:
    """By each kind of key, the first record that has each record's."""
    links = []
    for own in keys:
        _, first, inverse = np.unique(own, return_index=True, return_inverse=True)
        links.append(np.where(own, first[inverse], np.arange(len(own))).tolist())
    return links


def _with_links(above: list[int], links: list[list[int]]) -> list[int]:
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
