"""The scikit-learn estimator: by scikit-learn's own checks, and inside its meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator

from labelpair import Classifier, DataError
from tests.tiny import TOPICS, multi_label_rows, single_label_rows

ROWS = single_label_rows(40)
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]
FRAME = pd.DataFrame({"memo": TEXTS[::-1], "gist": TEXTS, "year": range(40)})
MULTI = multi_label_rows(90)
MULTI_TEXTS = [row["text"] for row in MULTI]
MARKS = pd.DataFrame({topic: [int(topic in row["labels"]) for row in MULTI] for topic in TOPICS})

INAPPLICABLE = {
    "check_fit1d": "It wants an error for a flat X, which is the usual form of texts.",
    "check_fit2d_predict1d": "Likewise.",
    "check_array_api_input": "Array libraries hold numbers, not texts.",
    "check_classifiers_multilabel_output_format_decision_function": "There is no `decision_function`.",
    "check_estimators_empty_data_messages": "It wants the words '0 feature(s)' for rows that have no text.",
}


def spelled(X):
    """A word for each number, which shares more of its letters with those of nearer numbers."""
    if sparse.issparse(X) or (numbers := np.asarray(X)).ndim != 2:
        return X
    words = np.full(numbers.shape, np.nan, dtype=object)
    for (row, column), number in np.ndenumerate(numbers):
        if not np.isnan(number):
            step = int(np.clip(2 * number.real, -20, 20))
            words[row, column] = "".join(chr(0x4E20 + 64 * column + step + near) for near in range(3))
    return words


class Spelling(Classifier):
    """scikit-learn's checks make only numbers, and skip an estimator that takes text."""

    def fit(self, X, y):
        return super().fit(spelled(X), y)

    def predict_proba(self, X):
        return super().predict_proba(spelled(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


def name_of(check):
    return getattr(check, "func", check).__name__


CHECKS = [check for _, check in estimator_checks_generator(Spelling(preset="fast"))]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("check", [each for each in CHECKS if name_of(each) not in INAPPLICABLE], ids=name_of)
def test_scikit_learns_own_checks(check):
    check(Spelling(preset="fast"))


def test_the_tags_say_text_and_several_labels():
    tags = get_tags(Classifier())
    assert (tags.input_tags.string, tags.input_tags.dict, tags.input_tags.two_d_array) == (True, True, False)
    assert tags.classifier_tags.multi_label


def test_a_grid_search_over_a_pipeline_finds_the_column_that_matters():
    search = GridSearchCV(
        make_pipeline(Classifier(preset="fast")), {"classifier__text_col": ["year", "gist"]}, cv=2
    ).fit(FRAME, LABELS)
    assert (search.best_params_, search.best_score_) == ({"classifier__text_col": "gist"}, 1)
    assert search.feature_names_in_.tolist() == ["memo", "gist", "year"]


def test_the_array_of_a_column_transformer_is_read_row_by_row():
    frame = pd.DataFrame({"start": [text[:3] for text in TEXTS], "end": [text[3:] for text in TEXTS]})
    pipeline = make_pipeline(make_column_transformer(("passthrough", [0, 1])), Classifier(preset="fast"))
    assert pipeline.fit(frame, LABELS).predict(frame).tolist() == LABELS


def test_calibration_and_out_of_fold_probabilities():
    calibrated = CalibratedClassifierCV(Classifier(preset="fast"), cv=2).fit(TEXTS, LABELS)
    assert calibrated.predict(TEXTS).tolist() == LABELS
    held_out = cross_val_predict(Classifier(preset="fast"), TEXTS, LABELS, cv=2, method="predict_proba")
    assert calibrated.classes_[held_out.argmax(axis=1)].tolist() == LABELS


def test_named_columns_are_found_in_any_order_and_after_pickling():
    fitted = clone(Classifier(preset="fast", text_col="gist")).fit(FRAME, LABELS)
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.predict_proba(FRAME[["gist", "memo"]]) == fitted.predict_proba(FRAME)).all()
    assert [each.labels[0] for each in fitted.model_.predict(FRAME)] == LABELS
    with pytest.raises(DataError, match="gist"):
        fitted.predict(FRAME[["memo"]])
    assert fitted.n_features_in_ == 3
    assert not {"n_features_in_", "feature_names_in_"} & vars(fitted.fit(TEXTS, LABELS)).keys()


def test_columns_that_were_detected_in_fitting_serve_for_a_single_row():
    frame = pd.DataFrame({"gist": [text * 3 for text in TEXTS], "kind": "A"})
    fitted = Classifier(preset="fast").fit(frame, LABELS)
    row = pd.DataFrame({"gist": [TEXTS[0][:6]], "kind": [TEXTS[1] * 3]})
    assert (fitted.predict_proba(row) == fitted.predict_proba([TEXTS[0][:6]])).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda marks: marks.astype("boolean")])
def test_two_label_columns_are_not_taken_for_a_binary_task(form):
    marks = MARKS.iloc[:, :2]
    fitted = Classifier(preset="fast").fit(MULTI_TEXTS, form(marks))
    assert fitted.predict(MULTI_TEXTS).tolist() == marks.to_numpy().tolist()
    assert get_scorer("roc_auc")(fitted, MULTI_TEXTS, marks) == 1


def test_two_label_columns_have_out_of_fold_probabilities():
    marks = MARKS.iloc[:, :2]
    held_out = cross_val_predict(Classifier(preset="fast"), MULTI_TEXTS, marks, cv=2, method="predict_proba")
    assert ((held_out > 0.5) == marks.to_numpy()).mean() > 0.9


def test_the_columns_of_y_name_the_labels_in_their_own_order():
    marks = MARKS.iloc[:, ::-1].assign(unused=0)
    fitted = Classifier(preset="fast").fit(MULTI_TEXTS, marks)
    assert fitted.classes_.tolist() == fitted.label_names_.tolist() == list(marks)
    assert set(fitted.model_.labels) == set(TOPICS)
    assert fitted.predict(MULTI_TEXTS).tolist() == marks.to_numpy().tolist()


def test_the_label_table_may_be_a_data_frame_whose_names_head_the_columns_of_y():
    table = pd.DataFrame({"id": list("abcd"), "name": list(TOPICS)})
    fitted = clone(Classifier(preset="fast", labels=table)).fit(MULTI_TEXTS, MARKS)
    assert fitted.model_.labels == list("abcd")
    assert fitted.predict(MULTI_TEXTS).tolist() == MARKS.to_numpy().tolist()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (TEXTS[:2], [1.0, 2.5], "continuous: it holds 2.5"),
        (TEXTS[:2], pd.Series([1, 2.5], dtype=object), "continuous"),
        (TEXTS[:2], [[0.2, 0.8], [1, 0]], "only 0 and 1"),
        (TEXTS[:2], [[1, 2], [2, 1]], "only 0 and 1"),
        (TEXTS[:2], [[1, None], [0, 1]], "only 0 and 1"),
        (TEXTS[:2], [["a", "b"], ["b", "c"]], "MultiLabelBinarizer"),
        (TEXTS[:2], [["a"], ["a", "b"]], "MultiLabelBinarizer"),
        (TEXTS[:2], pd.DataFrame([[0, 1], [1, 0]], columns=["a", "a"]), "blank or repeated"),
        (np.eye(2), [0, 1], "no vectoriser"),
        (sparse.eye(2), [0, 1], "no vectoriser"),
    ],
)
def test_what_is_no_text_or_no_class_is_refused(X, y, message):
    with pytest.raises(DataError, match=message):
        Classifier(preset="fast").fit(X, y)
