"""What a user might do in labelpair's place. Each learns from texts and labels, and gives a predictor."""

from collections.abc import Callable, Sequence

import numpy as np

Predictor = Callable[[list[str]], Sequence[str]]


def svm(texts: list[str], labels: list[str]) -> Predictor:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    ngrams = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
    return (
        make_pipeline(ngrams, LinearSVC(class_weight="balanced", random_state=0)).fit(texts, labels).predict
    )


def linear_head(features: dict[str, np.ndarray], texts: list[str], labels: list[str]) -> Predictor:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    head = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    head.fit([features[text] for text in texts], labels)
    return lambda new: head.predict([features[text] for text in new])
