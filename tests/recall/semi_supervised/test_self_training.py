from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from labelpair_recall.features.text_index import TextIndex
from labelpair_recall.scorers.student import Student
from labelpair_recall.semi_supervised.final_fit import final_recall, with_student
from labelpair_recall.semi_supervised.folds import OutOfFoldEvaluation
from labelpair_recall.semi_supervised.pool import working_set
from labelpair_recall.semi_supervised.pseudo_labels import PseudoLabels, propagated
from labelpair_recall.semi_supervised.self_training import SelfTraining
from labelpair_recall.training_set import TrainingSet, row_weights
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.schema import Settings, UnlabeledSettings
from tests.tiny import TOPICS, single_label_rows, wordy_rows

LABELS = LabelSet(map(Label, TOPICS))
ALL_METHODS = ("neighbourhood", "propagation", "self-training", "enlarge")


def chinese(**options):
    return Settings(language="zh", unlabeled=UnlabeledSettings(**options))


def records_of(rows):
    return list(read_records(rows))


def noisy_features(records, seed):
    """Each text's label, under noise that only a mean of many texts gets rid of."""
    noise = np.random.default_rng(seed).normal(size=(len(records), 20))
    return (noise + np.pad(LABELS.targets(records), [(0, 0), (0, 16)])).astype(np.float32)


def trained(records, pool, encoded=None, **options):
    training_set = TrainingSet.gather(records, LABELS, multi_label=False)
    training = SelfTraining(
        training_set, [replace(each, labels=None) for each in pool], encoded, chinese(**options)
    )
    training.run(SILENT)
    return training


def test_each_class_gets_its_share_and_so_a_threshold_of_its_own():
    first = np.array([0.99, 0.98, 0.97, 0.96, 0.95, 0.4, 0.3])
    pseudo_labels, labelled = (
        PseudoLabels.of(np.column_stack([first, 1 - first]), None),
        np.eye(2, dtype=bool)[[0, 0, 0, 1]],
    )
    assert pseudo_labels.most_confident(labelled, 4, 0).astype(int).tolist() == [1, 1, 1, 0, 0, 0, 1]
    assert pseudo_labels.most_confident(labelled, 4, 0.975).astype(int).tolist() == [1, 1, 0, 0, 0, 0, 0]


def test_with_several_labels_a_row_is_as_sure_as_all_its_answers_and_none_fits_is_a_class():
    pseudo_labels = PseudoLabels.of(np.array([[0.9, 0.8], [0.1, 0.2], [0.0, 0.1], [0.9, 0.4]]), 0.5)
    assert pseudo_labels.confidence == pytest.approx([0.72, 0.72, 0.9, 0.54])
    labelled = np.array([[1, 1], [1, 0], [0, 0]], dtype=bool)
    assert pseudo_labels.most_confident(labelled, 3, 0).tolist() == [True, False, True, True]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(0, 80))
def test_no_class_outgrows_its_share_and_none_passes_over_a_surer_row(seed, count):
    rng = np.random.default_rng(seed)
    pseudo_labels, labelled = (
        PseudoLabels.of(rng.dirichlet([1, 2, 5], 60), None),
        np.eye(3, dtype=bool)[rng.choice(3, 12)],
    )
    chosen = pseudo_labels.most_confident(labelled, count, 0)
    for own, share in zip(pseudo_labels.targets.T, labelled.mean(axis=0), strict=True):
        assert (chosen & own).sum() == min(np.ceil(count * share), own.sum())
        assert pseudo_labels.confidence[chosen & own].min(initial=1) >= pseudo_labels.confidence[
            ~chosen & own
        ].max(initial=0)


def test_true_labels_are_weighted_up_and_each_kind_is_balanced():
    one_hot = np.eye(2, dtype=bool)
    weights = row_weights(one_hot[[0, 0, 1]], one_hot[[0, 1]], 4, multi_label=False)
    assert weights == pytest.approx([0.75, 0.75, 1.5, 0.25, 0.25])


def test_propagation_settles_and_leaves_a_lone_row_alone():
    graph = sparse.csr_matrix([[0, 1.0, 0], [1, 0, 0], [0, 0, 0]])
    spread = propagated(np.array([[1.0, 0], [0, 1], [0.3, 0.7]]), graph)
    assert spread == pytest.approx(np.array([[2, 1], [1, 2], [0.9, 2.1]]) / 3, abs=0.001)


def test_no_text_is_its_own_neighbour_and_a_stranger_has_none():
    records = [Record("", {"text": text}) for text in ("锂极液充", "锂极液膜", "锂波", "针管")]
    index = TextIndex.fit(records, chinese())
    assert index.nearest(records[:2], 2)[0].tolist() == [[1, 2], [0, 2]]
    assert pytest.approx([1, 1, 1, 0]) == index.graph(records, 9).sum(axis=1).A1


def test_a_pool_that_is_too_large_is_cut_to_the_rows_nearest_the_labelled_ones():
    kin, strangers = records_of(single_label_rows(30, seed=1)), records_of(wordy_rows(70, 1))
    kept = working_set([*strangers, *kin], records_of(single_label_rows(20)), chinese(most_rows=30))
    assert sorted(each.id for each in kept) == sorted(each.id for each in kin)


def test_a_held_out_label_shapes_no_pseudo_label_of_its_fold(monkeypatch):
    """The calibration, two numbers, is shared by all folds, so it is held still here."""
    records, pool = records_of(wordy_rows(40, 0)), records_of(wordy_rows(200, 1))
    monkeypatch.setattr(OutOfFoldEvaluation, "beats", lambda *_: True)
    monkeypatch.setattr(
        OutOfFoldEvaluation, "probabilities", lambda _, scores: scores.mean(axis=-1).clip(0, 1)
    )
    encoded, held = noisy_features([*records, *pool], 0), np.arange(40) < 8
    spoilt = [
        replace(each, labels=("农机",)) if own else each for each, own in zip(records, held, strict=True)
    ]
    runs = [trained(own, pool, encoded, methods=ALL_METHODS, min_score=0) for own in (records, spoilt)]
    first, second = (run.without(held) for run in runs)
    assert first.chosen.sum() > 20
    assert np.array_equal(first.held_out_scores, second.held_out_scores)
    assert not np.array_equal(*(run.final_fit.pool_scores for run in runs))


def test_a_round_stays_only_if_it_helps_and_the_loop_ends_after_its_misses():
    records, pool = records_of(wordy_rows(40, 0)), records_of(wordy_rows(400, 1))
    rounds = trained(records, pool, shares=(0.3, 0.6, *[1.0] * 18), misses=3).rounds
    kept = [each.macro_f1 for each in rounds if each.kept]
    assert len(kept) > 1
    assert (np.diff(kept) > 0).all()
    assert [each.kept for each in rounds[-4:]] == [True, False, False, False]


def test_the_neighbourhood_steadies_noisy_features_on_new_rows(monkeypatch):
    monkeypatch.setattr(OutOfFoldEvaluation, "beats", lambda *_: True)
    records, pool, test = (records_of(wordy_rows(count, seed)) for seed, count in enumerate((40, 600, 300)))
    accuracies = []
    for methods in ((), ("neighbourhood",)):
        training = trained(records, pool, noisy_features([*records, *pool], 0), methods=methods)
        scores = final_recall(training)[0].scorers[1].score(test, noisy_features(test, 1))
        accuracies.append(LABELS.targets(test)[np.arange(300), scores.argmax(axis=1)].mean())
    assert accuracies[1] > accuracies[0] + 0.05


def test_cleaning_overrules_a_wrong_label_in_training_alone(monkeypatch):
    monkeypatch.setattr(OutOfFoldEvaluation, "beats", lambda *_: True)
    records, pool = records_of(single_label_rows(60)), records_of(single_label_rows(300, seed=1))
    spoilt = [0, 1, 2, 4, 5, 6]
    truths = LABELS.targets(records)
    records = [replace(each, labels=("农机",)) if row in spoilt else each for row, each in enumerate(records)]
    training = trained(records, pool, methods=("enlarge",))
    corrected = training.fold_trainer.corrected(training.final_fit)
    assert len(corrected) > 0
    assert set(corrected) <= set(spoilt)
    assert (training.final_fit.targets == truths)[corrected].all()
    assert training.fold_trainer.training_set.targets[spoilt, 3].all()


def test_a_student_adds_its_neighbours_votes_to_its_own_scores():
    records, pool, new = (records_of(wordy_rows(count, seed)) for seed, count in enumerate((40, 200, 30)))
    training = trained(records, pool, noisy_features([*records, *pool], 0), neighbours=1)
    recall, held_out, _ = with_student(final_recall(training)[0], training)
    student, nearest = recall.student, training.fold_trainer.index.nearest(new, 1)[0][:, 0]
    votes = student.score(new) - student.lexical.score(new)
    taught = training.evaluation.probabilities(training.final_fit.pool_scores)[nearest]
    assert votes / votes.sum(axis=1, keepdims=True) == pytest.approx(taught, abs=1e-3)
    assert (Student.restore(*student.state()).score(new) == student.score(new)).all()
    assert (held_out[..., 0].argmax(axis=1) == LABELS.targets(records).argmax(axis=1)).mean() > 0.7


def test_a_student_is_validated_on_rows_whose_labels_it_never_met():
    rng = np.random.default_rng(0)
    records = [replace(each, labels=(rng.choice(LABELS.ids),)) for each in records_of(wordy_rows(120, 0))]
    pool = [replace(each, fields={"text": each.text + "的"}) for each in records]
    training = trained(records, pool, rng.normal(size=(240, 20)).astype(np.float32))
    recall, held_out, _ = with_student(final_recall(training)[0], training)
    truth = LABELS.targets(records).argmax(axis=1)
    assert (recall.predict_lexical(records).argmax(axis=1) == truth).mean() > 0.9
    assert (held_out[..., 0].argmax(axis=1) == truth).mean() < 0.4
