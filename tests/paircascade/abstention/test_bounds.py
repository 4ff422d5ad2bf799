from math import inf

import numpy as np
import pytest
from scipy.stats import binomtest

from paircascade.abstention.bounds import RISK, HeldOutAnswers, ThresholdSearch, rows_needed


def answers_of(confidences, right, groups=None):
    rows = np.arange(len(right))
    groups = rows if groups is None else np.array(groups)
    return HeldOutAnswers(np.array(confidences), np.array(right, dtype=float), np.ones(len(rows)), groups)


def test_the_interval_is_clopper_and_pearsons():
    expected = binomtest(41, 50).proportion_ci(1 - 2 * RISK)
    assert answers_of([0.9] * 50, [1] * 41 + [0] * 9).interval() == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("rows", "expected"), [(0, inf), (28, inf), (29, 0.9)])
def test_a_target_takes_enough_rows_even_if_all_are_right(rows, expected):
    assert ThresholdSearch(answers_of([0.99] * rows, [1] * rows)).lowest(0.9) == expected


def test_the_threshold_stops_above_the_wrong_answers():
    search = ThresholdSearch(answers_of([0.95] * 40 + [0.6] * 40, [1] * 40 + [0, 1] * 20))
    assert (search.lowest(0.9), search.lowest(0.6), search.lowest(1)) == (0.95, 0.6, inf)
    assert search.highest_target(0.99) == 0.92


@pytest.mark.parametrize("right", [[1] * 12, [1] * 10 + [0] * 2])
def test_copies_of_a_row_are_no_further_support(right):
    once, copied = answers_of([0.99] * 12, right), answers_of([0.99] * 60, right * 5, [*range(12)] * 5)
    assert copied.interval() == pytest.approx(once.interval())


def test_a_wrong_answer_does_not_make_right_families_count_for_more():
    families = [*range(10)] * 10
    all_right = answers_of([0.99] * 100, [1] * 100, families)
    one_wrong = answers_of([0.99] * 101, [1] * 100 + [0], [*families, 10])
    assert all_right.estimate() == pytest.approx((1, 10))
    assert one_wrong.estimate()[1] == pytest.approx(11, abs=0.2)
    assert one_wrong.interval()[0] < 0.8


@pytest.mark.parametrize("slope", [0, 0.5])
def test_few_samples_get_a_threshold_that_falls_short(slope):
    """A row is right with the probability 0.79 + slope * (confidence - 0.9)."""
    rng, short = np.random.default_rng(0), 0
    for _ in range(100):
        confidences = rng.uniform(0.4, 1, 60)
        right = rng.random(60) < 0.79 + slope * (confidences - 0.9)
        threshold = ThresholdSearch(answers_of(confidences, right)).lowest(0.8)
        short += threshold < inf and 0.79 + slope * ((threshold + 1) / 2 - 0.9) < 0.8
    assert short <= 10


@pytest.mark.parametrize("target", [0.8, 0.9, 0.95])
def test_the_rows_that_are_said_to_be_needed_mostly_do(target):
    rng, rows, good = np.random.default_rng(0), rows_needed(target), (1 + target) / 2
    confidences = np.repeat([good, 0.4], rows // 2)
    searches = (ThresholdSearch(answers_of(confidences, rng.random(rows) < confidences)) for _ in range(50))
    assert sum(search.lowest(target) < inf for search in searches) > 25
