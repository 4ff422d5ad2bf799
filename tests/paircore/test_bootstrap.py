import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.bootstrap import paired_intervals
from paircore.metrics import ConfusionCounts

ANSWER = st.sets(st.sampled_from("abcd"), max_size=2)


def summary(truths, answers):
    tally = ConfusionCounts()
    for truth, answer in zip(truths, answers, strict=True):
        tally.add(truth, answer)
    return tally.summary()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(ANSWER, ANSWER, ANSWER), min_size=1, max_size=12))
def test_one_group_is_drawn_whole_so_its_interval_is_the_plain_difference(rows):
    truths, baseline, rival = zip(*rows, strict=True)
    before, after = summary(truths, baseline), summary(truths, rival)
    for metric, ends in paired_intervals(truths, baseline, rival, np.full(len(rows), 7)).items():
        assert ends == pytest.approx([after[metric] - before[metric]] * 2)


@pytest.mark.parametrize("copies", [1, 5])
def test_the_width_follows_the_rows_that_differ_and_copies_in_a_group_do_not_narrow_it(copies):
    outcomes = [("b", "a")] * 60 + [("a", "b")] * 20 + [("a", "a")] * 160 + [("b", "b")] * 160
    baseline, rival = zip(*outcomes * copies, strict=True)
    groups = np.tile(np.arange(400), copies)
    margin = 1.96 * np.sqrt((80 / 400 - 0.1**2) / 400)
    ends = paired_intervals(["a"] * len(groups), baseline, rival, groups)["accuracy"]
    assert ends == pytest.approx((0.1 - margin, 0.1 + margin), abs=0.005)
