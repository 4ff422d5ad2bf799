from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import labelpair
from labelpair_recall.shortlist import answers
from labelpair_recall.training_set import TrainingSet
from labelpair_recall.zero_shot import zero_shot_recall
from paircore.io.read.records import read_records
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import Settings
from pairgen.rules.matcher import RuleMatcher
from tests.tiny import TOPICS, multi_label_rows, wordy_rows

SETTINGS = Settings(language="zh")


def ruled(letters):
    """For `wordy_rows`, whose last topic has no label and so fits none."""
    rules = [" OR ".join(chr(0x5000 + 200 * at + letter) for letter in range(letters)) for at in range(3)]
    return LabelSet(
        Label(topic, rule=rule) for topic, rule in zip(TOPICS, rules, strict=False)
    ).with_none_fits()


def fitted(labels, pool=(), multi_label=False):
    training_set = TrainingSet.gather([], labels, multi_label=multi_label)
    return zero_shot_recall(training_set, [replace(each, labels=None) for each in pool], None, SETTINGS)


def accuracy(scores):
    """Of `wordy_rows`, which come topic by topic in turn."""
    return (scores.argmax(axis=1) == np.arange(len(scores)) % 4).mean()


def test_a_word_after_not_is_no_vote_for_its_label():
    model = labelpair.train(labels=Path(__file__).parents[1] / "inputs/not-rule.csv", preset="fast")
    solar, battery = model.predict(["太阳能光伏板", "电池充电装置"])
    assert "储能" not in solar.labels
    assert battery.labels == ["储能"]


def test_the_table_alone_is_as_good_as_its_rules_and_a_pool_makes_it_better():
    labels, pool, tested = ruled(50), *(list(read_records(wordy_rows(400, seed))) for seed in (0, 1))
    rules = accuracy(RuleMatcher(labels).match(tested).answers(False))
    alone, with_pool = (
        accuracy(fitted(labels, own).recall.probabilities(tested, None)) for own in ((), pool)
    )
    assert rules <= alone < with_pool - 0.05


@pytest.mark.parametrize(("letters", "is_learnt"), [(50, True), (10, False)])
def test_unmatched_rows_fit_no_label_only_if_the_rules_match_most_of_the_pool(letters, is_learnt):
    fit = fitted(ruled(letters), list(read_records(wordy_rows(400, 0))))
    assert fit.pseudo_labels[:, -1].any() == is_learnt


def test_codes_of_the_pool_carry_a_label_to_rows_that_its_rule_misses():
    pool = list(read_records(wordy_rows(200, 0)))
    pool = [replace(each, codes=(f"B6{at % 4}C1/00",)) for at, each in enumerate(pool)]
    tested = [Record("", {"text": "无"}, codes=(f"B6{at}C1/02",)) for at in range(4)]
    assert accuracy(fitted(ruled(50), pool).recall.probabilities(tested, None)) == 1


def test_a_pool_rows_scores_owe_nothing_to_itself_or_its_copy():
    pool = list(read_records(wordy_rows(100, 0)))
    # Only its rule's letter is in any other text.
    pool += [Record(str(at), {"text": chr(0x5000) + "甲乙丙丁戊己庚辛"}) for at in range(2)]
    fit = fitted(ruled(50), pool)
    own, learnt = fit.recall.scores(pool, None), fit.pseudo_labels.any(axis=1)
    assert fit.pseudo_labels[-2:, 0].all()
    assert fit.pool_scores[-1, 0, 0] < own[-1, 0, 0] / 2
    np.testing.assert_allclose(fit.pool_scores[~learnt], own[~learnt], atol=1e-6)


@pytest.mark.parametrize("pool_rows", [0, 150])
def test_keywords_alone_give_every_label_that_they_match_and_no_other(pool_rows):
    labels = LabelSet(Label(topic, keywords=tuple(letters)) for topic, letters in TOPICS.items())
    pool, tested = (list(read_records(multi_label_rows(*each))) for each in ((pool_rows or 1, 0), (90, 1)))
    recall = fitted(labels, pool[:pool_rows], multi_label=True).recall
    assert ((recall.probabilities(tested, None) >= recall.threshold) == labels.targets(tested)).all()


def test_a_label_with_no_keywords_is_still_found_by_its_name_beside_those_with_some():
    labels = LabelSet([Label("1", keywords=("机翼",)), Label("2", "起落架"), Label("3", "燃料电池")])
    recall = fitted(labels, multi_label=True).recall
    tested = [Record("", {"text": text}) for text in ("机翼和起落架", "座椅")]
    assert (recall.probabilities(tested, None) >= recall.threshold).tolist() == [
        [True, True, False],
        [False] * 3,
    ]


def test_a_name_among_few_is_never_certain():
    labels = LabelSet(Label(name, name) for name in ("起落架", "燃料电池", "机翼"))
    probabilities = fitted(labels).recall.probabilities([Record("", {"text": "一种起落架装置"})], None)
    assert 0.6 < probabilities[0, 0] < 0.95


@pytest.mark.parametrize("column", ["codes", "rule"])
def test_numbered_labels_that_have_only_codes_are_enough(column):
    rows = [{"title": f"a machine of type {at}", "ipc": ("F03D1/06", "H01M4/58")[at % 2]} for at in range(12)]
    table = [{"id": "1", column: "F03D1"}, {"id": "2", column: "H01M4"}]
    model = labelpair.train(labels=table, unlabeled=rows, preset="fast")
    assert [each.labels for each in model.predict(rows[:2])] == [["1"], ["2"]]


def answers_with_an_encoder(labels, texts, of_texts, prompt, with_pool, multi_label=True):
    """The encoder gives each name a direction of its own, and a text the mix of them in `of_texts`."""
    tested, rng = [Record(str(at), {"text": text}) for at, text in enumerate(texts)], np.random.default_rng(0)
    training_set, pool = TrainingSet.gather([], labels, multi_label=multi_label), tested * with_pool
    of_names = rng.normal(size=(len(labels), 256))
    features = np.array(of_texts) @ of_names + 0.5 * rng.normal(size=(len(texts), 256))
    encoded = np.vstack([of_names[training_set.targets.argmax(axis=1)], features[: len(pool)]])
    settings = Settings(language="zh", encoder={"prompt": prompt})
    recall = zero_shot_recall(training_set, pool, encoded, settings).recall
    return np.argwhere(answers(recall.probabilities(tested, features), recall.threshold)).tolist()


@pytest.mark.parametrize(("with_pool", "keywords"), [(False, ()), (True, ()), (True, ("起落架",))])
def test_neither_a_masked_models_favourite_nor_a_pool_gives_a_label_to_every_text(with_pool, keywords):
    others = [Label(name, name) for name in ("燃料电池", "机翼", "座椅")]
    labels = LabelSet([Label("起落架", "起落架", keywords=keywords), *others])
    texts = ["一种起落架和燃料电池", "机翼的蒙皮", *(f"一种雷达{chr(0x5000 + at)}" for at in range(20))]
    found = answers_with_an_encoder(labels, texts, [[0, 0, 0, 0.4]] * 22, "关于[MASK]", with_pool)
    assert found == [[0, 0], [0, 1], [1, 2]]


@pytest.mark.parametrize(("prompt", "column"), [("关于[MASK]", 0), ("", 3)])
def test_a_name_in_the_text_outweighs_a_masked_model_but_not_a_sentence_encoder(prompt, column):
    labels = LabelSet(Label(name, name) for name in ("起落架", "燃料电池", "机翼", "座椅"))
    found = answers_with_an_encoder(
        labels, ["一种起落架"], [[0, 0, 0, 0.4]], prompt, False, multi_label=False
    )
    assert found == [[0, column]]


def test_a_sentence_encoder_finds_several_labels_in_texts_that_share_no_word_with_their_names():
    labels = LabelSet(Label(name, name) for name in ("gear", "cell", "wing", "seat", "door", "tyre"))
    of_texts = [[1, 1, 0, 0, 0, 0], [0, 0, 0.4, 0, 0, 0]]
    found = answers_with_an_encoder(labels, ["起落架和电池", "机翼"], of_texts, "", with_pool=False)
    assert found == [[0, 0], [0, 1], [1, 2]]
