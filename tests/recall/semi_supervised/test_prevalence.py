import random

import numpy as np
import pytest

import labelpair
from labelpair_recall.semi_supervised.prevalence import prevalence_ratios
from labelpair_recall.training_set import TrainingSet
from paircore.labels import Label, LabelSet
from paircore.records import Record


def training_set_of(counts, one_family=()):
    records = [
        Record("", {"text": f"{label} {at}"}, (str(label),), group="family" if label in one_family else None)
        for label, count in enumerate(counts)
        for at in range(count)
    ]
    labels = LabelSet([Label(str(label)) for label in range(len(counts))])
    return TrainingSet.gather(records, labels, multi_label=False)


def test_a_ratio_is_the_pools_mean_probability_over_the_labelled_rows_with_two_prior_rows_a_label():
    held_out, pool = np.array([[0.6, 0.4], [0.2, 0.8]]), np.tile([0.8, 0.2], (12, 1))
    assert prevalence_ratios(held_out, pool, training_set_of([3, 3])) == pytest.approx(
        [(24 + 4) / 16, (4 + 4) / 16]
    )
    assert prevalence_ratios(held_out, pool, training_set_of([2, 3])) == pytest.approx([1, 0.5])
    assert prevalence_ratios(held_out, pool, training_set_of([8, 3], one_family=[0])) == pytest.approx(
        [1, 0.5]
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_pool_like_the_labelled_rows_moves_nothing_and_no_pool_moves_a_label_over_fourfold(seed):
    generator, training_set = np.random.default_rng(seed), training_set_of([8] * 9)
    held_out = generator.dirichlet(generator.uniform(0.1, 2, 9), 72)
    assert prevalence_ratios(held_out, np.tile(held_out, (3, 1)), training_set) == pytest.approx(np.ones(9))
    rarest = np.eye(9)[held_out.mean(axis=0).argmin()]
    ratios = prevalence_ratios(held_out, np.tile(rarest, (5000, 1)), training_set)
    assert ratios.tolist() == np.where(rarest, 4, 0.25).tolist()


def rows_of(counts, seed):
    """A text has two letters of its label and four of any, so many are in doubt."""
    rng = random.Random(seed)

    def text(label):
        own = rng.sample(range(8 * label, 8 * label + 8), 2)
        return " ".join(chr(0x5000 + letter) for letter in own + rng.sample(range(48), 4))

    return [
        {"text": text(label), "label": str(label)} for label, count in enumerate(counts) for _ in range(count)
    ]


def trained(prevalence, backbone=None):
    config = {"unlabeled": {"prevalence": prevalence, "least_kinship": 0}, "rerank": {"enabled": False}}
    options = {"backbone": backbone, "device": "cpu"} if backbone else {"preset": "fast"}
    pool = [row["text"] for row in rows_of([400, 200, 25, 25, 25, 25], seed=1)]
    return labelpair.train(rows_of([8] * 6, seed=0), unlabeled=pool, config=config, **options)


@pytest.mark.filterwarnings("ignore:No round")
def test_more_texts_that_are_spread_like_the_pool_are_right():
    tested = rows_of([400, 200, 25, 25, 25, 25], seed=2)
    assert trained(True).evaluate(tested)["accuracy"] > trained(False).evaluate(tested)["accuracy"] + 0.03


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No round")
def test_the_early_exit_gains_as_the_rest_of_recall_does(backbone):
    tested = rows_of([400, 200, 25, 25, 25, 25], seed=2)
    before, after = (trained(each, backbone).evaluate(tested) for each in (False, True))
    for stage in ("lexical", "recall"):
        assert after["stages"][stage]["accuracy"] > before["stages"][stage]["accuracy"] + 0.02


@pytest.mark.filterwarnings("ignore:No round")
def test_the_logit_adjustment_of_best_outlasts_a_merge_that_makes_the_labels_uneven(cli, tmp_path):
    def commonest_share(prevalence):
        config = {"unlabeled": {"prevalence": prevalence, "least_kinship": 0}}
        config |= {"encoder": {"enabled": False}, "rerank": {"enabled": False}}
        pool = [row["text"] for row in rows_of([400, 200, 25, 25, 25, 25], seed=1)]
        model = labelpair.train(rows_of([8] * 6, seed=0), unlabeled=pool, preset="best", config=config)
        model.save(folder := tmp_path / str(prevalence))
        outcome = cli("labels", "merge", folder, "4", "5", "--into", "4")
        assert outcome.status == 0, outcome.err
        answers = labelpair.load(folder).predict(rows_of([100] * 6, seed=2))
        return np.mean([each.labels == ["0"] for each in answers])

    assert commonest_share(None) > commonest_share(False) + 0.03
