"""A reranker that is the mean of one tuning for each fold."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import labelpair
from labelpair_rerank.training.tuning import Tuner
from paircascade.storage.load import load_cascade
from paircascade.storage.save import HELD_OUT
from paircascade.training.data import MOST_HELD_OUT, TrainingData
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.loading import load_settings
from paircore.store.model_folder import ModelFolder
from tests.tiny import multi_label_rows, single_label_rows

NAMED = LabelSet([Label("a", "battery"), Label("b", "antenna")])


def training_data(count, labels=NAMED, **others):
    rows = [Record(str(at), {"text": f"text {at}"}, (labels.ids[at % 2],)) for at in range(count)]
    return TrainingData(rows, labels, **others)


@pytest.fixture
def train(backbone, tmp_path, monkeypatch):
    """Gives the model's folder and, for each tuning, its groups, validation set, logits and weights."""
    tunings, tune = [], Tuner.tune

    def watched(self, training_groups, held, validation, *others, **options):
        logits = tune(self, training_groups, held, validation, *others, **options)
        weights = {name: weight.copy() for name, weight in self.model.tuned_weights().items()}
        tunings.append(([*training_groups, *held], validation, logits, weights))
        np.testing.assert_allclose(
            logits, self.logits(validation), atol=1e-6, err_msg="Validation comes last."
        )
        return logits

    def run(rows, **options):
        monkeypatch.setattr(Tuner, "tune", watched)
        config = {"rerank": {"folds": 3, "epochs": 2}, "export": {"cpu": "float32"}}
        labelpair.train(rows, backbone=backbone, device="cpu", config=config, **options).save(tmp_path / "m")
        return ModelFolder(tmp_path / "m"), tunings

    return run


@pytest.mark.parametrize(
    ("config", "given", "folds"),
    [
        ({}, training_data(6), 3),
        ({}, training_data(MOST_HELD_OUT), 3),
        ({}, training_data(MOST_HELD_OUT + 1), 0),
        ({}, training_data(5), 0),
        ({}, training_data(60, LabelSet([Label("0"), Label("1")])), 0),
        ({}, training_data(60, dev=training_data(2).records), 0),
        ({"rerank": {"fuse": False}}, training_data(60), 0),
        ({"rerank": {"folds": 1}}, training_data(60), 0),
        ({"rerank": {"folds": 5, "enabled": False}}, training_data(60), 0),
        ({"rerank": {"folds": 5}, "preset": "balanced"}, training_data(60), 5),
        ({"rerank": {"folds": 5}}, training_data(2), 2),
        ({"rerank": {"folds": 5}}, training_data(1), 0),
        ({"rerank": {"folds": 5}}, training_data(0), 0),
    ],
)
def test_best_uses_folds_for_few_rows_of_named_labels(config, given, folds):
    assert len(given.rerank_folds(load_settings({"preset": "best"} | config))) == folds


@pytest.mark.parametrize(
    ("rerank", "given", "folds"),
    [
        ({}, training_data(49), 0),
        ({}, training_data(50), 3),
        ({}, training_data(499), 3),
        ({}, training_data(500), 0),
        ({}, training_data(60, LabelSet([Label("0"), Label("1")])), 0),
        ({}, training_data(60, LabelSet([Label("a", "battery", rule="cell*"), Label("b", "antenna")])), 0),
        ({}, training_data(60, LabelSet(NAMED, [Label("h", "electricity", codes=("H01",))])), 0),
        ({"token_budget": 1000}, training_data(60), 0),
        ({"warm_up": True}, training_data(60), 0),
        ({"train_on": "sampled"}, training_data(60), 0),
        ({"held_out_share": 0.3}, training_data(60), 0),
        ({"held_out_share": 0.2, "warm_up": False}, training_data(60), 3),
    ],
)
def test_balanced_uses_folds_where_a_fifth_of_the_rows_would_misjudge_the_reranker(rerank, given, folds):
    assert len(given.rerank_folds(load_settings({"rerank": rerank}))) == folds
    assert not given.rerank_folds(load_settings({"rerank": rerank, "task": "multi"}))


def test_every_row_is_in_one_fold_with_its_group_and_the_exam_has_a_limit():
    rows = [replace(each, group=str(at // 4)) for at, each in enumerate(training_data(1400).records)]
    given, settings = TrainingData(rows, NAMED), load_settings({"rerank": {"folds": 4}})
    folds = np.array(given.rerank_folds(settings))
    assert (folds.sum(axis=0) == 1).all()
    assert (np.ptp(folds.argmax(axis=0).reshape(-1, 4), axis=1) == 0).all()
    assert given.held_rows(settings).sum() == MOST_HELD_OUT


@pytest.mark.parametrize("rows", [single_label_rows(36), multi_label_rows(36)], ids=["single", "multi"])
def test_each_row_is_scored_by_the_tuning_that_never_met_it_and_the_model_is_their_mean(train, rows):
    folder, tunings = train(rows)
    held_out, scored = folder.arrays(HELD_OUT), Counter()
    row_of = {row["text"]: at for at, row in enumerate(rows)}
    assert held_out["rerank_rows"].tolist() == list(range(36))
    for training_set, validation, logits, _ in tunings:
        assert not {each.text for each in training_set} & {each.text for each in validation}
        own = [row_of[each.text] for each in validation]
        assert held_out["rerank_logits"][own][held_out["rerank_shortlisted"][own]] == pytest.approx(logits)
        scored.update(own)
    assert scored == Counter(range(36))
    stored, each_fold = folder.arrays("reranker.tuned.safetensors"), [weights for *_, weights in tunings]
    assert max(np.abs(each_fold[0][name] - stored[name]).max() for name in stored) > 1e-5
    for name, weight in stored.items():
        np.testing.assert_allclose(weight, np.mean([each[name] for each in each_fold], axis=0), atol=1e-6)


def test_no_fold_learns_from_a_pseudo_label(train, monkeypatch):
    monkeypatch.setattr("labelpair_recall.semi_supervised.folds.OutOfFoldEvaluation.beats", lambda *_: True)
    rows = single_label_rows(36)
    _, tunings = train(rows, unlabeled=single_label_rows(150, 1))
    learnt = Counter(each.text for training_set, *_ in tunings for each in training_set)
    assert learnt == {row["text"]: 2 for row in rows}


def test_dev_rows_weigh_the_exported_mean(train):
    dev = single_label_rows(12, 5)
    folder, tunings = train(single_label_rows(36), dev=dev)
    held_out = folder.arrays(HELD_OUT)
    assert [len(validation) for _, validation, *_ in tunings] == [0, 0, 0]
    assert (held_out["rerank_rows"].tolist(), len(held_out["rerank_logits"])) == ([*range(36, 48)], 12)
    assert ((held_out["rerank_logits"] != 0) == held_out["rerank_shortlisted"]).all()
    scores = load_cascade(folder, "cpu").score([Record("", {"text": row["text"]}) for row in dev], "always")
    stored, exported = (
        held_out["rerank_logits"][held_out["rerank_shortlisted"]],
        scores.logits[scores.reranked],
    )
    np.testing.assert_allclose(np.sort(stored), np.sort(exported), atol=2e-3)
