"""What merging keeps beside a row's text and labels."""

from itertools import product

import pytest

from labelpair.workflows.merging.rows import TrackedRow, merge_rows
from paircore.progress import SILENT
from paircore.records import Record
from paircore.store.history import Annotation, RowHistory


def merged(old, new):
    (row,) = merge_rows([old], [[new]], SILENT)
    return row.record


def tagged(label, kind="tag", **fields):
    history = RowHistory(True, (Annotation(kind, label, (label,), (label,)),))
    return TrackedRow(Record("p1", {"text": "锂电池"}, (label,), **fields), history)


@pytest.mark.parametrize(("old", "new"), list(product([None, "picked", "random"], repeat=2)))
def test_a_row_that_was_ever_drawn_at_random_stays_random(old, new):
    expected = "random" if "random" in (old, new) else old or new
    assert merged(tagged("a", sampling=old), tagged("b", sampling=new)).sampling == expected


@pytest.mark.parametrize("old", [None, "random"])
def test_correcting_a_tagged_row_does_not_pick_it(old):
    record = merged(tagged("a", sampling=old), tagged("b", "correction", sampling="picked"))
    assert (record.labels, record.sampling) == (("b",), old)


def test_codes_outlast_a_file_that_has_none():
    assert merged(tagged("a", codes=("B64D",)), tagged("b")).codes == ("B64D",)
    assert merged(tagged("a", codes=("B64D",)), tagged("b", codes=("H01M",))).codes == ("H01M",)
