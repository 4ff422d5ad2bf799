"""No row is its own neighbour, nor one of its group."""

from types import SimpleNamespace

import numpy as np
import pytest

from paircascade.abstention.out_of_distribution import OutOfDistributionScore

# Two near copies, three rows that are unlike all others, and such a row from the pool.
FEATURES = np.vstack([[0.8, 0.6, 0, 0, 0, 0], np.eye(6)[[0, 2, 3, 4, 5]]])
SCORE = OutOfDistributionScore(SimpleNamespace(features=FEATURES, standardiser=np.asarray), labelled=5)


def test_a_held_out_row_is_not_near_its_group():
    assert SCORE.held_out(np.arange(3), np.array([0, 1, 2])) == pytest.approx([0.8 / 3, 0.8 / 3, 0])
    assert SCORE.held_out(np.arange(3), np.array([0, 0, 1])) == pytest.approx([0, 0, 0])


def test_only_a_labelled_row_is_near_itself():
    assert SCORE(FEATURES[4:]) == pytest.approx([1 / 3, 0])
