from dataclasses import replace

import numpy as np
import pytest

import labelpair
from labelpair_recall.model import fit_recall
from labelpair_recall.scorers.rules import NEUTRAL, RuleScorer
from labelpair_recall.semi_supervised.self_training import SelfTraining
from labelpair_recall.training_set import TrainingSet
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.schema import Settings
from tests.tiny import TOPICS, multi_label_rows, single_label_rows, wordy_rows

SETTINGS = Settings(language="zh")
RULES = {topic: " OR ".join(letters) for topic, letters in TOPICS.items()}
TABLE = [{"id": topic, "rule": rule} for topic, rule in RULES.items()]
# Of `wordy_rows`: each matches about two thirds of its label's texts.
WORDY_RULES = {
    topic: " OR ".join(chr(0x5000 + 200 * at + letter) for letter in range(35))
    for at, topic in enumerate(TOPICS)
}
SHUFFLED_RULES = dict(zip(TOPICS, np.roll(list(WORDY_RULES.values()), 1).tolist(), strict=True))


def gathered(rows, rules):
    labels = LabelSet(Label(topic, rule=rules.get(topic, "")) for topic in TOPICS)
    return TrainingSet.gather(list(read_records(rows)), labels, multi_label=False)


def prior_scores(labels, records, multi_label=False):
    return RuleScorer.prior(TrainingSet.gather([], labels, multi_label=multi_label)).score(records)


def accuracy(recall, training_set, rows):
    records = list(read_records(rows))
    best = recall.probabilities(records, None).argmax(axis=1)
    return training_set.labels.targets(records)[np.arange(len(rows)), best].mean()


def test_each_further_match_adds_and_one_after_not_counts_against():
    labels = LabelSet([Label("1", rule="battery NOT solar", codes=("H01M",)), Label("2", rule="wing")])
    records = [
        Record("", {"title": title, "abstract": abstract}, codes=codes)
        for title, abstract, codes in [
            ("solar battery", "a pack", ()),
            ("pack", "a pack", ()),
            ("pack", "a battery", ()),
            ("battery", "a pack", ()),
            ("battery", "a pack", ("B64C1/00", "H01M10/00")),
            ("battery", "a pack", ("H01M10/00",)),
        ]
    ]
    scores = prior_scores(labels.with_none_fits(), records)
    assert (np.diff(scores[:, 0]) > 0).all()
    assert scores[0, 0] < 0 == scores[1, 0]
    assert scores.argmax(axis=1).tolist() == [2, 2, 0, 0, 0, 0]


def test_a_label_with_no_rule_lies_between_a_match_and_a_miss():
    labels = LabelSet([Label("1", rule="wing"), Label("2", rule="brake"), Label("3", "rotor")])
    match, miss, neutral = prior_scores(labels, [Record("", {"title": "a", "abstract": "wing"})])[0]
    assert match > neutral == NEUTRAL > miss


def test_keywords_share_a_row_only_where_it_has_one_label():
    labels = LabelSet([Label("1", keywords=("wing",)), Label("2", keywords=("brake",))])
    records = [Record("", {"text": "wing"}), Record("", {"text": "wing brake"})]
    alone, shared = prior_scores(labels, records)[:, 0]
    assert shared == alone / 2
    assert prior_scores(labels, records, multi_label=True)[:, 0].tolist() == [alone, alone]


def test_a_wrong_rule_loses_trust_and_the_others_keep_it():
    training_set = gathered(single_label_rows(120), RULES | {"农机": RULES["电池"]})
    scorer, _ = RuleScorer.cross_fit(training_set, None, SETTINGS)
    *right, wrong = scorer.weights[0]
    assert wrong < min(right) / 3


def test_held_out_scores_owe_nothing_to_the_rows_own_group():
    training_set = gathered(single_label_rows(40, noise=0.5), RULES)
    training_set = replace(training_set, groups=np.arange(len(training_set.records)) // 20)
    targets = training_set.targets.copy()
    targets[:20] = np.roll(targets[:20], 1, axis=1)
    before, after = (
        RuleScorer.cross_fit(each, None, SETTINGS)[1]
        for each in (training_set, replace(training_set, targets=targets))
    )
    np.testing.assert_array_equal(before[:20], after[:20])
    assert not np.allclose(before[20:40], after[20:40])


def test_pseudo_labels_leave_the_trust_as_it_is():
    training_set, pool = gathered(single_label_rows(20), RULES), list(read_records(single_label_rows(40, 1)))
    with_pool = training_set.with_pseudo_labels(pool, ~training_set.labels.targets(pool), 3)
    before, after = (RuleScorer.cross_fit(each, None, SETTINGS)[0] for each in (training_set, with_pool))
    np.testing.assert_array_equal(before.weights, after.weights)


def test_right_rules_help_and_shuffled_ones_do_no_harm():
    right, none, wrong = (
        accuracy(fit_recall(each, None, SETTINGS)[0], each, wordy_rows(400, 1))
        for each in (gathered(wordy_rows(32, 0), rules) for rules in (WORDY_RULES, {}, SHUFFLED_RULES))
    )
    assert right > none + 0.03
    assert wrong > none - 0.03


def test_the_pool_is_weak_labelled_only_by_rules_that_the_rows_bear_out():
    pool = [replace(each, labels=None) for each in read_records(wordy_rows(400, 1))]
    rounds = {}
    for name, rules in (("rules", WORDY_RULES), ("none", {}), ("wrong", SHUFFLED_RULES)):
        training = SelfTraining(gathered(wordy_rows(24, 0), rules), pool, None, SETTINGS)
        training.run(SILENT)
        rounds[name] = [each for each in training.rounds if each.method == "weak labels"]
    assert rounds["none"] == rounds["wrong"] == []
    assert rounds["rules"][0].kept
    assert rounds["rules"][0].pseudo_labels > 300


def test_keywords_that_were_learnt_from_the_training_rows_are_not_matched():
    records = list(read_records(single_label_rows(8)))

    def applies(example):
        labels = LabelSet(Label(topic, keywords=("锂",), examples=(example,)) for topic in TOPICS)
        return RuleScorer.applies(TrainingSet.gather(records, labels, multi_label=False), None, SETTINGS)

    assert applies("a text of the table's own")
    assert not applies(records[0].text)


@pytest.mark.parametrize("rows", [single_label_rows, multi_label_rows])
def test_a_label_with_a_rule_and_no_row_is_found_beside_the_others(rows, tmp_path):
    def has_it(row):
        return "农机" in (row.get("labels") or row.get("label", ()))

    # Its rule knows only some of its letters, and its name is in no text.
    table = [*TABLE[:3], {"id": "农机", "rule": "种 OR 耕 OR 谷 OR 苗 OR 田 OR 割"}]
    known = [row for row in rows(80) if not has_it(row)]
    labelpair.train(known, labels=table, preset="fast").save(tmp_path / "model")
    tested = rows(120, seed=1)
    given = ["农机" in each.labels for each in labelpair.load(tmp_path / "model").predict(tested)]
    assert np.mean(np.array(given) == list(map(has_it, tested))) > 0.95


def test_the_scorer_is_restored_with_its_headings_and_trust():
    labels = LabelSet(
        [Label(topic, rule=rule, parent="all") for topic, rule in RULES.items()], [Label("all", rule="的")]
    )
    records = list(read_records(single_label_rows(40, noise=0.5)))
    scorer, _ = RuleScorer.cross_fit(TrainingSet.gather(records, labels, multi_label=False), None, SETTINGS)
    np.testing.assert_array_equal(RuleScorer.restore(*scorer.state()).score(records), scorer.score(records))


@pytest.mark.slow
def test_no_row_exits_early_where_there_are_rules(backbone, tmp_path):
    pool = [{"text": row["text"]} for row in single_label_rows(100, 1)]
    options = {"backbone": backbone, "device": "cpu", "config": {"rerank": {"enabled": False}}}

    def stages(table):
        labelpair.train(single_label_rows(60), labels=table, unlabeled=pool, **options).save(
            tmp_path / "model"
        )
        model = labelpair.load(tmp_path / "model", device="cpu", max_loss=0.2)
        return {each.stage for each in model.predict(single_label_rows(40, 2))}

    assert "lexical" in stages(None)
    assert stages(TABLE) == {"recall"}


@pytest.mark.slow
def test_an_unchecked_reranker_does_not_overrule_the_rules(backbone):
    model = labelpair.train(labels=TABLE, task="multi", backbone=backbone, device="cpu")
    assert {each.stage for each in model.predict(multi_label_rows(30))} == {"recall"}
