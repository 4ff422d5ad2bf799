import json

import numpy as np
import pytest

import labelpair
from labelpair_rerank.training.key_value_cache import KeyValueCache
from paircascade.storage.load import load_cascade
from paircascade.training import rerank_stage as rerank_stage
from paircore.io.read.records import read_records
from paircore.io.read.tables import read_rows
from paircore.store.model_folder import ModelFolder
from tests.tiny import multi_label_rows, single_label_rows, wordy_rows

NO_RERANKER = {"rerank": {"enabled": False}}


@pytest.mark.slow
@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.parametrize("method", ["self-training", "propagation", "enlarge"])
def test_a_pool_makes_a_model_better_on_new_rows(method, multi):
    rows, pool, test = (wordy_rows(n, seed, multi) for seed, n in enumerate((80 if multi else 40, 600, 400)))
    # The boost by itself would leave the pool too little to gain.
    config = {"unlabeled": {"methods": [method]}, "recall": {"rare_boost": 0}}
    without, with_pool = (
        labelpair.train(rows, unlabeled=own, preset="fast", config=config)
        for own in (None, [row["text"] for row in pool])
    )
    assert with_pool.evaluate(test)["macro_f1"] > without.evaluate(test)["macro_f1"] + 0.02


def test_the_rounds_are_shown_and_exported_and_a_pseudo_label_is_no_answer(cli, write_rows, tmp_path):
    pool, export = wordy_rows(600, 1), tmp_path / "pseudo.csv"
    wrong_labels = write_rows([row | {"label": "ignored"} for row in pool], "pool.jsonl")
    options = ["--preset", "fast", "--unlabeled", wrong_labels, "--pseudo-labels", export]
    outcome = cli("train", write_rows(wordy_rows(40, 0)), "-o", tmp_path / "model", *options)
    written, truth = [row.cells for row in read_rows(export)], {row["id"]: row["label"] for row in pool}
    rounds = ModelFolder(tmp_path / "model").manifest["rounds"]
    assert len(written) == [each for each in rounds if each["kept"]][-1]["pseudo_labels"] > 50
    assert f"{len(written)} of 600 unlabelled texts" in outcome.out
    assert all(rounds[int(each["round"])]["kept"] for each in written)
    assert np.mean([each["pseudo_labels"] == truth[each["id"]] for each in written]) > 0.9
    assert "no label column" in cli("train", export, "-o", tmp_path / "other", "--preset", "fast").err


@pytest.mark.parametrize("least_kinship", [0.75, 0])
def test_a_foreign_pool_changes_nothing_and_is_warned_of_unless_it_is_wanted(least_kinship, recwarn):
    rows, test = single_label_rows(120, noise=0.5), single_label_rows(50, seed=1, noise=0.5)
    config = {"unlabeled": {"least_kinship": least_kinship}}
    model = labelpair.train(rows, unlabeled=wordy_rows(200, 1), preset="fast", config=config)
    assert any("another field" in str(each.message) for each in recwarn) == bool(least_kinship)
    with_pool, without = (each.predict(test) for each in (model, labelpair.train(rows, preset="fast")))
    assert [each.candidates for each in with_pool] == [each.candidates for each in without]


def test_pool_rows_that_repeat_a_labelled_row_or_its_group_are_left_out(cli, write_rows, tmp_path):
    rows = [row | {"family": row["id"]} for row in wordy_rows(40, 0)]
    fresh = [row | {"family": row["id"]} for row in wordy_rows(30, 1)]
    copies = [{"text": f" {row['text']} "} for row in rows[:5]]
    relatives = [{"text": f"{row['text']}的", "family": row["id"]} for row in rows[:3]]
    pool = write_rows([*fresh, *fresh[:2], *copies, *relatives, {"text": ""}], "pool.jsonl")
    options = ["--preset", "fast", "--group-col", "family", "--json"]
    outcome = cli("cv", write_rows(rows), "--unlabeled", pool, *options)
    assert ("30 unlabelled texts" in outcome.err, "Left out 11 " in outcome.err) == (True, True)
    assert json.loads(outcome.out)["rows"] == 40


@pytest.mark.parametrize(
    ("pool", "options", "message"),
    [
        ([], [], "has no rows"),
        (wordy_rows(40, 0), [], "None of the 40 unlabelled rows is new"),
        ([{"notes": "锂"}], [], "no text column"),
        (wordy_rows(9, 1), ["--pseudo-labels", "pool.jsonl"], "also an input"),
        (wordy_rows(9, 1), ["--pseudo-labels", "model/pseudo.csv"], "in the model's folder"),
    ],
)
def test_a_bad_pool_gets_a_message(cli, write_rows, tmp_path, monkeypatch, pool, options, message):
    monkeypatch.chdir(tmp_path)
    rows, pool = write_rows(wordy_rows(40, 0)), write_rows(pool, "pool.jsonl")
    outcome = cli("train", rows, "-o", "model", "--preset", "fast", "--unlabeled", pool, *options)
    assert (outcome.status, message in outcome.err, (tmp_path / "model").exists()) == (2, True, False)


@pytest.mark.filterwarnings("ignore:No round")
@pytest.mark.parametrize("methods", [["neighbourhood", "propagation", "self-training", "enlarge"], []])
@pytest.mark.parametrize("kernel_rows", [0, 1000])
def test_two_rows_and_a_pool_of_one_are_enough(backbone, methods, kernel_rows):
    config = NO_RERANKER | {"unlabeled": {"methods": methods}, "recall": {"kernel_rows": kernel_rows}}
    rows = single_label_rows(2)
    model = labelpair.train(rows, unlabeled=["锂极液"], backbone=backbone, config=config)
    assert [each.labels for each in model.predict(rows)] == [["电池"], ["通信"]]


@pytest.fixture(scope="module", params=[single_label_rows, multi_label_rows])
def trained(request, backbone, tmp_path_factory):
    """Every round is kept, so that all parts are stored. Also gives what was encoded and asked."""
    folder, encoded, asked = tmp_path_factory.mktemp("pooled") / "model", [], []
    encode, tune = KeyValueCache._passes, rerank_stage.Tuner.tune
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("labelpair_recall.semi_supervised.folds.OutOfFoldEvaluation.beats", lambda *_: True)
        patch.setattr("paircascade.training.pool._ROWS_FOR_LATER_STAGES", 100)
        patch.setattr(KeyValueCache, "_passes", lambda *a, **k: (encoded.extend(a[1]), encode(*a, **k))[1])
        patch.setattr(rerank_stage.Tuner, "tune", lambda *a, **k: (asked.extend(a[1]), tune(*a, **k))[1])
        noise = {"noise": 0.6} if request.param is single_label_rows else {}
        rows, pool, test = (request.param(count, seed, **noise) for seed, count in enumerate((100, 300, 200)))
        config = {"rerank": {"warm_up": True}}
        labelpair.train(rows, unlabeled=pool, backbone=backbone, device="cpu", config=config).save(folder)
    return folder, pool, test, encoded, asked


@pytest.mark.slow
def test_each_text_is_encoded_once_and_the_reranker_learns_from_pool_texts(trained):
    folder, pool, _, encoded, asked = trained
    texts = {row["text"] for row in pool}
    assert len(encoded) == len(set(encoded)) > 380
    assert 20 < len(texts & {question.text for question in asked}) <= 100
    examples = {text for label in ModelFolder(folder).json("profiles.json") for text in label["examples"]}
    assert examples and not examples & texts


@pytest.mark.slow
@pytest.mark.parametrize(("budget", "warms_up"), [(None, True), (1000, False)])
def test_pseudo_labels_come_first_where_the_budget_lasts_for_the_true_labels(
    backbone, monkeypatch, budget, warms_up
):
    pseudo, loss = [], rerank_stage.Tuner._loss
    monkeypatch.setattr("labelpair_recall.semi_supervised.folds.OutOfFoldEvaluation.beats", lambda *_: True)
    monkeypatch.setattr(
        rerank_stage.Tuner,
        "_loss",
        lambda *a: (pseudo.extend(each.pseudo_labelled for each in a[1]), loss(*a))[1],
    )
    rows, pool = single_label_rows(60), single_label_rows(150, 1)
    config = {"rerank": {"token_budget": budget, "warm_up": True}}
    labelpair.train(rows, unlabeled=pool, backbone=backbone, config=config)
    assert any(pseudo) == warms_up
    assert pseudo == sorted(pseudo, reverse=True)
    assert (pseudo.count(False) == 3 * 48 + 2 * 12) == warms_up


def test_by_default_the_reranker_learns_from_the_true_labels_alone(backbone, monkeypatch):
    pseudo, loss = [], rerank_stage.Tuner._loss
    monkeypatch.setattr("labelpair_recall.semi_supervised.folds.OutOfFoldEvaluation.beats", lambda *_: True)
    monkeypatch.setattr(
        rerank_stage.Tuner,
        "_loss",
        lambda *a: (pseudo.extend(each.pseudo_labelled for each in a[1]), loss(*a))[1],
    )
    pool = single_label_rows(150, 1)
    model = labelpair.train(single_label_rows(40), unlabeled=pool, backbone=backbone)
    assert pseudo == [False] * (3 * 32 + 2 * 8)
    assert {each.stage for each in model.predict(pool, rerank="always")} == {"rerank"}


def test_a_row_is_scored_alike_alone_and_in_a_batch(trained):
    model, test = labelpair.load(trained[0], device="cpu"), trained[2][:12]
    for mode in ("auto", "always"):
        assert model.predict(test, rerank=mode) == [model.predict([row], rerank=mode)[0] for row in test]


@pytest.mark.slow
def test_a_higher_loss_lets_more_rows_exit_early_and_those_meet_no_encoder(trained, monkeypatch):
    folder, records = ModelFolder(trained[0]), list(read_records(trained[2]))
    shares = {}
    for max_loss in (0, 0.003, None, 1):
        cascade, read = load_cascade(folder, "cpu", max_loss=max_loss), []
        map_batches = cascade.encoder.map_batches
        monkeypatch.setattr(
            cascade.encoder, "map_batches", lambda s, t, r=read, f=map_batches: (r.extend(s), f(s, t))[1]
        )
        stages = [each.stage for each in cascade.predictions(records, cascade.score(records, "auto"))]
        assert len(read) == len(records) - stages.count("lexical")
        shares[max_loss] = stages.count("lexical") / len(records)
        assert (cascade.score(records, "always").exit < 0).all()
    assert 0 == shares[0] < shares[0.003] == shares[None] <= shares[1] == 1
    assert shares[None] > 0.3


def test_the_report_measures_what_predict_answers(trained):
    model, test = labelpair.load(trained[0], device="cpu"), trained[2]
    report, predictions = model.evaluate(test), model.predict(test)
    truths = [record.labels for record in read_records(test)]
    right = [set(each.labels) == set(truth) for each, truth in zip(predictions, truths, strict=True)]
    assert report["accuracy"] == np.mean(right) > report["stages"]["rerank"]["accuracy"] - 0.04
    assert report["share_early"] == np.mean([each.stage == "lexical" for each in predictions])


@pytest.mark.filterwarnings("ignore:No round", "ignore:Some unlabelled", "error::RuntimeWarning")
def test_each_source_is_read_whole_and_with_its_own_groups(cli, write_rows, tmp_path):
    rows, pool = [row | {"family": "one"} for row in wordy_rows(40, 0)], wordy_rows(30, 1)
    relatives = write_rows([row | {"family": "one"} for row in wordy_rows(7, 2)], "relatives.jsonl")
    options = [
        "--group-col",
        "family",
        "--unlabeled",
        write_rows(pool, "pool.jsonl"),
        "--unlabeled",
        relatives,
    ]
    outcome = cli("train", write_rows(rows), "-o", tmp_path / "model", "--preset", "fast", *options)
    assert all(part in outcome.err for part in ("30 unlabelled texts", "Left out 7 ", "no column 'family'"))
    assert len(labelpair.train(rows, unlabeled=iter(pool), group_col="family", preset="fast").labels) == 4


@pytest.mark.slow
def test_pseudo_labels_do_not_make_a_rare_label_common_to_the_reranker(backbone, monkeypatch):
    counts, fit = [], rerank_stage.fit_rerank_fusion
    monkeypatch.setattr("labelpair_recall.semi_supervised.folds.OutOfFoldEvaluation.beats", lambda *_: True)
    monkeypatch.setattr(rerank_stage, "fit_rerank_fusion", lambda *a: (counts.append(a[4].sum()), fit(*a))[1])
    labelpair.train(single_label_rows(40), unlabeled=single_label_rows(150, 1), backbone=backbone)
    assert counts == [40]
