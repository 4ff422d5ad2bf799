import numpy as np

from labelpair_recall.label_issues.confident_learning import suspect_rows


def one_hot(columns, labels):
    return np.eye(labels, dtype=bool)[columns]


def test_a_row_is_suspect_only_if_it_reaches_another_labels_threshold():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.4, 0.6], [0.1, 0.9], [0.2, 0.8], [0.2, 0.8]])
    suspects = suspect_rows(probabilities, one_hot([0, 0, 0, 0, 1, 1], 2), multi_label=False)
    assert np.flatnonzero(suspects).tolist() == [3]


def test_a_label_that_is_hard_to_learn_is_not_blamed():
    probabilities = np.array([[0.6, 0.4], [0.6, 0.4], [0.7, 0.3], [0.7, 0.3]])
    assert not suspect_rows(probabilities, one_hot([0, 0, 1, 1], 2), multi_label=False).any()


def test_a_label_without_rows_flags_no_row():
    probabilities = np.array([[0.9, 0.1], [0.2, 0.8]])
    assert not suspect_rows(probabilities, one_hot([0, 0], 2), multi_label=False).any()


def test_with_several_labels_both_a_missing_and_a_surplus_label_count():
    probabilities = np.array([[0.9, 0.9], [0.9, 0.1], [0.1, 0.1], [0.9, 0.95], [0.02, 0.9], [0.1, 0.1]])
    targets = np.array([[1, 1], [1, 0], [0, 0], [1, 0], [1, 1], [0, 0]], dtype=bool)
    assert np.flatnonzero(suspect_rows(probabilities, targets, multi_label=True)).tolist() == [3, 4]


def test_a_row_whose_label_is_the_likeliest_is_never_suspect():
    rng = np.random.default_rng(0)
    for _ in range(50):
        probabilities, given = rng.dirichlet(np.ones(4), 40), rng.integers(4, size=40)
        suspects = suspect_rows(probabilities, one_hot(given, 4), multi_label=False)
        assert suspects.any()
        assert not suspects[probabilities.argmax(axis=1) == given].any()
