import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.records import Record
from paircore.splits import assign_folds, group_numbers, hold_out


def test_duplicates_and_named_groups_chain_into_one_group():
    rows = [("a", "x"), ("b", "x"), ("B ", "y"), ("c", "y"), ("d", None), ("e", None)]
    groups = group_numbers([Record("", {"text": text}, group=group) for text, group in rows])
    assert groups.tolist() == [0, 0, 0, 0, 1, 2]


def test_every_label_is_spread_evenly():
    targets = np.eye(3, dtype=bool)[[0] * 50 + [1] * 10 + [2] * 5]
    folds = assign_folds(targets, np.arange(65), 5, seed=0)
    assert [targets[folds == fold].sum(axis=0).tolist() for fold in range(5)] == [[10, 2, 1]] * 5


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 3)), min_size=1, max_size=40), st.integers(2, 5))
def test_no_split_parts_a_group_or_leaves_a_fold_empty(rows, folds):
    groups, labels = np.array(rows).T
    targets = np.eye(4, dtype=bool)[labels]
    fold_of_row, held = assign_folds(targets, groups, folds, 0), hold_out(targets, groups, 0.2, 0)
    for group in set(groups):
        assert len(set(fold_of_row[groups == group])) == len(set(held[groups == group])) == 1
    assert len(set(fold_of_row)) == min(folds, len(set(groups)))
    assert not held.all()
