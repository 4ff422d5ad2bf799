import numpy as np
import pytest

from labelpair_recall.active_learning.batches import mixed_batch, random_batch
from labelpair_recall.active_learning.selection import EncodedPool
from labelpair_recall.features.standardiser import unit_rows
from paircore.records import Record

RECORDS = [Record(str(row), {"text": str(row)}) for row in range(30)]
# Ten rows stand close together, so that a pick is nearly always one of those.
POINTS = np.random.default_rng(0).normal(size=(30, 16)) + 9 * (np.arange(30) < 10)[:, None]
POOL = EncodedPool(RECORDS, None, unit_rows(POINTS).astype(np.float32))


def test_every_row_is_as_likely_to_be_drawn_whatever_is_picked():
    batches = [mixed_batch(POOL, None, 10, "entropy", seed).records for seed in range(600)]
    drawn = [int(each.id) for batch in batches for each in batch if each.sampling == "random"]
    assert len(drawn) == 1200
    assert np.abs(np.bincount(drawn) - 40).max() < 22
    assert np.mean([int(batch[0].id) < 10 for batch in batches]) > 0.9


@pytest.mark.parametrize(("count", "drawn"), [(1, 0), (3, 1), (12, 2), (30, 6), (99, 6)])
def test_no_row_comes_twice(count, drawn):
    batch = mixed_batch(POOL, None, count, "entropy", 0)
    assert len({each.id for each in batch.records}) == len(batch.records) == min(count, 30)
    assert sum(each.sampling == "random" for each in batch.records) == drawn
    assert (batch.embeddings == POOL.embeddings[[int(each.id) for each in batch.records]]).all()


def test_a_sample_for_checking_does_not_repeat_a_rounds_random_rows():
    drawn = [each for each in mixed_batch(POOL, None, 25, "entropy", 0).records if each.sampling == "random"]
    assert random_batch(RECORDS, 5, 0) != drawn
