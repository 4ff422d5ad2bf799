"""What a user might do in labelpair's place. Each learns from texts and labels, and gives a predictor."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

Predictor = Callable[[list[str]], Sequence[str]]

BERT_TOKENS = 32
"""A patent's title and assignee. With 128, the five folds would take over three hours on one core."""
SETFIT_STEPS = 20
_SETFIT_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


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


def setfit(folder: Path, texts: list[str], labels: list[str]) -> Predictor:
    """Its own defaults, but for the bound on steps and a class-balanced head. It is saved into `folder`."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    head = {"class_weight": "balanced", "max_iter": 1000}
    model = SetFitModel.from_pretrained(_SETFIT_BACKBONE, head_params=head, device="cpu")
    arguments = TrainingArguments(
        str(folder), max_steps=SETFIT_STEPS, save_strategy="no", report_to="none", seed=0
    )
    Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    model.save_pretrained(folder)
    return model.predict


def saved_setfit(folder: Path) -> Predictor:
    from setfit import SetFitModel

    return SetFitModel.from_pretrained(str(folder), device="cpu").predict
