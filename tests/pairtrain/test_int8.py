import numpy as np
import pytest

from pairtrain.int8 import round_rows_in_pairs


@pytest.mark.parametrize("width", [1, 7, 64])
def test_no_neighbours_can_overflow_sixteen_bits(width):
    weights = np.random.default_rng(width).standard_t(3, size=(2000, width))
    levels, steps = round_rows_in_pairs(weights)
    pairs = np.pad(levels.astype(int), [(0, 0), (0, width % 2)]).reshape(2000, -1, 2)
    assert 255 * pairs.clip(min=0).sum(axis=-1).max() <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=-1).min() >= -32768
    assert (np.abs(levels * steps[:, None] - weights) <= steps[:, None] * 0.5001).all()


def test_neighbours_of_opposite_signs_keep_all_their_levels():
    levels, _ = round_rows_in_pairs(np.array([[1.0, -1.0], [1.0, 1.0]]))
    assert levels.tolist() == [[127, -127], [64, 64]]
