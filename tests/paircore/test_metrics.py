import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from paircore.metrics import Tally

label_sets = st.sets(st.sampled_from("abcd"))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(label_sets, label_sets), max_size=20))
def test_the_figures_are_scikit_learns(rows):
    rows = [*rows, ({"a"}, {"b"})]
    tally = Tally()
    for truth, answer in rows:
        tally.add(truth, answer)
    truths, answers = zip(*rows, strict=True)
    truths, answers = np.split(MultiLabelBinarizer().fit_transform(truths + answers), 2)
    expected = {f"{mean}_f1": f1_score(truths, answers, average=mean) for mean in ("micro", "macro")}
    assert tally.summary() == pytest.approx(expected | {"accuracy": accuracy_score(truths, answers)})
