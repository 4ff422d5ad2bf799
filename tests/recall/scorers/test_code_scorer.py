from dataclasses import replace

import numpy as np
import pytest

from labelpair_recall.model import fit_recall
from labelpair_recall.scorers.base import Sample
from labelpair_recall.scorers.codes import CodeFeatures, CodeScorer
from labelpair_recall.training_set import TrainingSet
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import Settings
from tests.tiny import TOPICS, single_label_rows

SETTINGS = Settings(language="zh")
LABELS = LabelSet(map(Label, TOPICS))
SUBCLASSES = dict(zip(TOPICS, ("H01M", "H04W", "A61B", "A01D"), strict=True))


def coded(count, seed, every=1):
    """No two rows share a full code, so only the hierarchy can tell their labels."""
    records = read_records(single_label_rows(count, seed, noise=0.6))
    return [
        replace(each, codes=(f"{SUBCLASSES[each.labels[0]]}{seed + 1}/{at:02}",) * (at % every == 0))
        for at, each in enumerate(records)
    ]


def without_codes(records):
    return [replace(each, codes=()) for each in records]


def gathered(records, multi_label=False):
    return TrainingSet.gather(records, LABELS, multi_label=multi_label)


def accuracy(recall, records):
    best = recall.probabilities(records, None).argmax(axis=1)
    return LABELS.targets(records)[np.arange(len(records)), best].mean()


def test_codes_are_the_more_alike_the_deeper_the_level_that_they_share():
    codes = "B64D27/24", "B64D27/02", "B64D2/24", "B64C27/24", "H02K27/24"
    records = [Record("", {}, codes=(code,)) for code in codes]
    rows = CodeFeatures.fit(records)(records)
    cosines = (rows @ rows[0].T).toarray()[:, 0]
    assert (cosines[0], cosines[-1]) == pytest.approx((1, 0))
    assert (np.diff(cosines) < 0).all()


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("every", [1, 3])
def test_codes_help_and_a_row_without_any_is_judged_by_its_text(every, multi_label):
    records, tested = coded(90, 0, every), coded(200, 1)
    recall, held_out = fit_recall(gathered(records, multi_label), None, SETTINGS)
    plain, _ = fit_recall(gathered(without_codes(records), multi_label), None, SETTINGS)
    assert [each.kind for each in plain.scorers] == ["lexical"]
    assert np.isfinite(held_out).all()
    assert accuracy(recall, tested) > accuracy(plain, tested) + 0.15
    assert accuracy(recall, without_codes(tested)) == accuracy(plain, tested)


def test_it_has_no_score_for_unknown_codes_or_a_label_whose_rows_had_none():
    records = coded(40, 0)
    records[::4] = without_codes(records[::4])
    scorer, _ = CodeScorer.cross_fit(gathered(records), None, SETTINGS)
    tested = [records[0], Record("", {}, codes=("F02C3/10",)), records[1]]
    scores = CodeScorer.restore(*scorer.state()).score(tested)
    assert np.isnan(scores).tolist() == [[True] * 4, [True] * 4, [True, False, False, False]]
    np.testing.assert_array_equal(scores[2:], scorer.score(tested[2:]))


def test_self_training_gets_the_scores_of_the_fitted_scorer():
    training_set = gathered(coded(48, 0, every=3))
    sample = Sample(np.arange(48), training_set.targets, training_set.weights)
    solved = CodeScorer.solver(training_set, [], None, SETTINGS)(sample)
    scorer, _ = CodeScorer.cross_fit(training_set, None, SETTINGS)
    np.testing.assert_allclose(solved, scorer.score(training_set.records), atol=1e-5)
