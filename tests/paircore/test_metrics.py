import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from paircore.metrics import CalibrationCurve, ConfusionCounts

label_sets = st.sets(st.sampled_from("abcd"))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(label_sets, label_sets), max_size=20))
def test_the_figures_are_scikit_learns(rows):
    rows = [*rows, ({"a"}, {"b"})]
    tally = ConfusionCounts()
    for truth, answer in rows:
        tally.add(truth, answer)
    truths, answers = zip(*rows, strict=True)
    truths, answers = np.split(MultiLabelBinarizer().fit_transform(truths + answers), 2)
    expected = {f"{mean}_f1": f1_score(truths, answers, average=mean) for mean in ("micro", "macro")}
    assert tally.summary() == pytest.approx(expected | {"accuracy": accuracy_score(truths, answers)})


outcomes = st.lists(st.tuples(st.integers(0, 1000), st.booleans()), min_size=1, max_size=30)


def measured(scores, rights):
    reliability = CalibrationCurve()
    for score, right in zip(scores, rights, strict=True):
        reliability.add(score, right)
    return reliability


@settings(derandomize=True, deadline=None, max_examples=60)
@given(outcomes)
def test_the_error_and_the_curve_are_those_of_the_plain_definitions(rows):
    thousandths, rights = map(np.array, zip(*rows, strict=True))
    scores, bins = thousandths / 1000, np.minimum(thousandths // 100, 9)
    reliability = measured(scores.tolist(), rights.tolist())
    gaps = [(own := bins == each).mean() * abs(rights[own].mean() - scores[own].mean()) for each in set(bins)]
    assert reliability.error() == pytest.approx(sum(gaps))
    assert sum(each["rows"] for each in reliability.bins()) == len(rows)
    assert reliability.curve()[-1]["coverage"] == 1
    for point in reliability.curve():
        kept = scores >= point["score"]
        assert (point["coverage"], point["precision"]) == pytest.approx((kept.mean(), rights[kept].mean()))


def test_honest_scores_show_the_error_that_is_put_down_to_probability():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.2, 1, 300)
    draws = [measured(scores.tolist(), (rng.random(300) < scores).tolist()) for _ in range(40)]
    assert np.mean([each.error() for each in draws]) == pytest.approx(draws[0].error_by_chance(), rel=0.1)


def test_no_rows_give_no_figures():
    assert (CalibrationCurve().error(), CalibrationCurve().bins(), CalibrationCurve().curve()) == (0, [], [])
