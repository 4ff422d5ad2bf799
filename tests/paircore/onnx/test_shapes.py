import numpy as np
import pytest

from paircore.onnx.shapes import Shapes

FIXED = Shapes(batch_tokens=1024, fixed=True)


def test_fixed_lengths_are_few_and_aligned_for_fused_attention():
    lengths = {length: FIXED.length(length, 256) for length in range(1, 257)}
    assert sorted(set(lengths.values())) == [32, 48, 64, 96, 128, 192, 256]
    assert all(length <= padded < max(1.5 * length, 33) for length, padded in lengths.items())


@pytest.mark.parametrize("seed", range(5))
def test_fixed_batches_have_every_row_once_and_fill_up_only_the_last_of_a_length(seed):
    lengths = np.random.default_rng(seed).integers(1, 129, 500).tolist()
    batches = list(FIXED.batches(lengths, 128))
    assert sorted(np.concatenate([rows for rows, _ in batches])) == list(range(500))
    assert all(len(FIXED.filled(rows)) * length <= 1024 for rows, length in batches)
    filled_up = [length for rows, length in batches if len(FIXED.filled(rows)) > len(rows)]
    assert len(filled_up) == len(set(filled_up))


def test_a_text_longer_than_a_batch_has_one_to_itself():
    assert [rows.tolist() for rows, _ in FIXED.batches([2000, 2000], 2048)] == [[0], [1]]
