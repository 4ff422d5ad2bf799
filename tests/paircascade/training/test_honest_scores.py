"""What the promise of a precision rests on: honest scores for the pool, and rows that are a fair sample."""

import random
from dataclasses import replace

import numpy as np
import pytest

import labelpair
from paircascade.storage.load import load_cascade
from paircascade.storage.save import read_held_out, read_training_rows
from paircascade.training.fair_rows import fair_rows
from paircore.io.read.records import read_records
from paircore.records import Record
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS, single_label_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def folder_of(model, path):
    model.save(path / "model")
    return ModelFolder(path / "model")


def marked(rows, sampling):
    return [replace(record, sampling=sampling) for record in read_records(rows)]


def mean_score(predictions):
    return np.mean([each.candidates[0].score for each in predictions])


@pytest.mark.parametrize("tagged", [60, 0])
def test_pool_rows_and_their_copies_are_no_surer_than_new_rows(tagged, tmp_path):
    pool, new = ([row["text"] for row in single_label_rows(400, seed=seed, noise=0.55)] for seed in (1, 2))
    table = [{"id": label, "description": words[:6]} for label, words in TOPICS.items()]
    rows = single_label_rows(tagged, noise=0.55) if tagged else None
    model = labelpair.train(rows, labels=table, unlabeled=pool, preset="fast")
    honest, copies = model.predict(pool), model.predict([text + "。" for text in pool])
    assert mean_score(honest) == pytest.approx(mean_score(model.predict(new)), abs=0.04)
    assert mean_score(copies) == pytest.approx(mean_score(honest), abs=0.01)
    assert honest[:3] == [replace(model.predict([text])[0], id=str(n)) for n, text in enumerate(pool[:3], 1)]
    recall = replace(load_cascade(folder_of(model, tmp_path)).recall, self_influence=None)
    learnt = recall.probabilities([Record("", {"text": text}) for text in pool], None)
    assert learnt.max(axis=1).mean() > mean_score(honest) + 0.04


def test_picked_rows_show_no_precision_and_random_ones_do():
    picked, checking = marked(single_label_rows(200), "picked"), single_label_rows(60, seed=1)
    new = single_label_rows(20, seed=2)
    with pytest.warns(UserWarning, match="200 rows don't count.*About 200 random rows would do"):
        assert all(each.review for each in labelpair.train(picked, preset="fast").predict(new, precision=0.8))
    for options in ({"data": picked, "dev": checking}, {"data": picked + marked(checking, "random")}):
        model = labelpair.train(options.pop("data"), preset="fast", **options)
        assert sum(not each.review for each in model.predict(new, precision=0.8)) >= 17


def test_dev_rows_outlive_a_change_of_labels():
    model = labelpair.train(
        marked(single_label_rows(200), "picked"), dev=single_label_rows(60, seed=1), preset="fast"
    )
    model.rename_label("电池", "蓄电池")
    model.merge_labels(["通信", "医疗"], into="其他")
    answers = [each.labels for each in model.predict(single_label_rows(20, seed=2), precision=0.8)]
    assert {label for each in answers for label in each} == {"蓄电池", "其他", "农机"}


def test_clear_examples_are_no_sample_of_a_vague_pool(tmp_path):
    pool = [row["text"] for row in single_label_rows(300, seed=1, noise=0.7)]
    config = {"unlabeled": {"least_kinship": 0}}
    for noise, count in ((0.1, 0), (0.7, 80)):
        model = labelpair.train(
            single_label_rows(80, noise=noise), unlabeled=pool, preset="fast", config=config
        )
        assert read_held_out(folder_of(model, tmp_path / str(count))).fair.sum() == count


@pytest.mark.parametrize(
    ("tagged", "pool", "is_fair"),
    [
        ([8] * 5, [200, 100, 50, 30, 20], False),
        ([8] * 5, [80] * 5, True),
        ([20, 10, 5, 3, 2], [200, 100, 50, 30, 20], True),
    ],
)
def test_a_quota_is_no_sample_of_a_pool_with_common_and_rare_labels(tagged, pool, is_fair):
    targets, theirs = (np.repeat(np.eye(5, dtype=bool), counts, axis=0) for counts in (tagged, pool))
    records = [Record(str(row), {}) for row in range(40)]
    assert fair_rows(records, [], targets, targets * 0.9, theirs * 0.9, None).tolist() == [is_fair] * 40


def test_picked_rows_are_no_fair_sample_as_dev_rows_either():
    dev, targets = (
        [Record("", {}, sampling=each) for each in ("picked", "random", None)],
        np.eye(3, dtype=bool),
    )
    assert fair_rows([], dev, targets, targets * 0.9, np.zeros((0, 3)), None).tolist() == [False, True, True]


def test_a_model_without_held_out_rows_marks_every_answer_and_a_sample_checks_it():
    table = [{"id": label, "description": words} for label, words in TOPICS.items()]
    new = single_label_rows(20, seed=2)
    for each, row in zip(labelpair.train(labels=table, preset="fast").predict(new), new, strict=True):
        assert (each.labels, each.review, each.doubt) == ([row["label"]], True, "unchecked")
    checked = labelpair.train(labels=table, dev=single_label_rows(60, seed=1), preset="fast")
    assert sum(not each.review for each in checked.predict(new, precision=0.8)) >= 17


def test_a_label_without_rows_is_not_promised():
    rows = [row for row in single_label_rows(200) if row["label"] != "农机"]
    table = [{"id": label, "description": words * (label == "农机")} for label, words in TOPICS.items()]
    model, texts = labelpair.train(rows, labels=table, preset="fast"), [TOPICS["农机"]]
    assert model.predict(texts)[0].labels == ["农机"]
    (declined,) = model.predict(texts, precision=0.5)
    assert (declined.labels, declined.doubt) == ([], "unchecked")


@pytest.mark.parametrize("tells", [True, False])
def test_the_assignee_is_read_only_where_it_helps(tells, tmp_path):
    rng, companies = (
        random.Random(0),
        dict(zip(TOPICS, ["甲乙公司", "丙丁集团", "戊己大学", "庚辛工厂"], strict=True)),
    )
    rows = [
        {
            "title": row["text"],
            "assignee": companies[row["label"] if tells else rng.choice([*TOPICS])],
            "label": row["label"],
        }
        for row in single_label_rows(120, noise=0.7)
    ]
    model = labelpair.train(rows, preset="fast")
    one, other = model.predict([rows[0] | {"assignee": name} for name in ("甲乙公司", "丙丁集团")])
    assert (one.candidates != other.candidates) == tells
    stored = read_training_rows(folder_of(model, tmp_path))
    assert [record.fields for record in stored] == [record.fields for record in read_records(rows)]


def test_copies_of_tagged_rows_are_no_further_support():
    rows = single_label_rows(20)
    copies = [row | {"id": f"{row['id']}-B", "text": row["text"] + "。"} for row in rows]
    with pytest.warns(UserWarning, match="the model's 20 held-out rows support"):
        labelpair.train(rows + copies, preset="fast").predict(rows[:1], precision=0.9)
