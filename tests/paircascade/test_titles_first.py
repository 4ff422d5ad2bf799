import random
from dataclasses import replace

import numpy as np
import pytest

import labelpair
from labelpair_recall.scorers.title import TitleScorer
from paircascade.storage.load import load_cascade
from paircascade.storage.save import read_held_out
from paircore.io.read.records import read_records
from paircore.onnx.text_encoder import TextEncoder
from paircore.store.model_folder import ModelFolder
from pairtrain.loop import Trainer
from tests.tiny import single_label_rows, text_about

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def patents(count, seed):
    rng = random.Random(seed)
    return [
        {
            "id": f"{seed}-{row['id']}",
            "title": row["text"],
            "abstract": text_about([row["label"]], rng, 0.6),
            "label": row["label"],
        }
        for row in single_label_rows(count, seed, noise=0.6)
    ]


@pytest.fixture(scope="module", params=[False, True], ids=["alone", "pool"])
def folder(request, backbone, tmp_path_factory):
    path, pool = tmp_path_factory.mktemp("titles") / "model", patents(200, 1) if request.param else None
    labelpair.train(patents(160, 0), unlabeled=pool, backbone=backbone, device="cpu").save(path)
    return path


def with_margins(folder, *exit_margins):
    cascade = load_cascade(ModelFolder(folder), "cpu")
    exits = [
        replace(each, margin=margin) for each, margin in zip(cascade.recall.exits, exit_margins, strict=True)
    ]
    return replace(cascade, recall=replace(cascade.recall, exits=exits))


def test_each_stage_reads_only_the_rows_that_are_still_in_doubt(folder, monkeypatch):
    read, map_batches = [], TextEncoder.map_batches
    monkeypatch.setattr(
        TextEncoder,
        "map_batches",
        lambda self, rows, then: read.append(len(rows)) or map_batches(self, rows, then),
    )
    cascade, records = with_margins(folder, 3.0, 1.5), list(read_records(patents(120, 2)))
    scores = cascade.score(records, "auto")
    whole, by_ngrams, by_title = np.bincount(scores.exit + 1).tolist()
    assert min(whole, by_ngrams, by_title) > 0
    assert read == [whole + by_title, whole]
    stages = np.array([each.stage for each in cascade.predictions(records, scores)])
    assert ({*stages[scores.exit == 0]}, {*stages[scores.exit == 1]}) == ({"lexical"}, {"recall"})


def test_a_later_stage_reuses_the_scores_of_an_earlier_one(folder, monkeypatch):
    scored, score = [], TitleScorer.score
    monkeypatch.setattr(
        TitleScorer, "score", lambda self, rows, encoded: scored.extend(rows) or score(self, rows, encoded)
    )
    cascade, records = with_margins(folder, 3.0, 1.5), list(read_records(patents(400, 2)))
    scores = cascade.score(records, "never")
    assert len(scored) == (scores.exit != 0).sum() > (scores.exit == 1).sum()
    whole = scores.exit < 0
    np.testing.assert_allclose(
        scores.recalled[whole], with_margins(folder, None, None).score(records, "never").recalled[whole]
    )


def test_a_row_gets_the_same_alone_in_a_batch_and_when_every_stage_runs(folder):
    cascade, records = with_margins(folder, 3.0, 1.5), list(read_records(patents(30, 2) + patents(10, 1)))
    records += read_records(
        [{"title": "", "abstract": "锂电"}, {"title": "锂电", "abstract": ""}], labels="ignore"
    )
    together = list(cascade.predictions(records, cascade.score(records, "auto")))
    assert together == [next(cascade.predictions([each], cascade.score([each], "auto"))) for each in records]
    every_stage = cascade.score(records, "always", every_stage=True)
    assert together == list(cascade.predictions(records, cascade.gated(every_stage, "auto")))


def test_no_loss_means_no_exit_and_a_change_of_labels_keeps_the_stages(folder, tmp_path):
    rows = patents(3000, 2)
    assert "lexical" not in {each.stage for each in labelpair.load(folder, max_loss=0).predict(rows)}
    model = labelpair.load(folder, device="cpu")

    def accuracy():
        answers = [each.labels[0].replace("通信", "电池") for each in model.predict(rows)]
        return np.mean(np.array(answers) == [row["label"].replace("通信", "电池") for row in rows])

    before = accuracy()
    model.merge_labels(["电池", "通信"], into="电池")
    model.save(tmp_path / "merged")
    assert [
        each.reads_title for each in load_cascade(ModelFolder(tmp_path / "merged"), "cpu").recall.exits
    ] == [False, True]
    assert "通信" not in {each.labels[0] for each in model.predict(rows)}
    assert accuracy() > max(before - 0.02, 0.65)


def test_a_query_is_read_whole(folder):
    start, model = "的" * 70, labelpair.load(folder, device="cpu")
    one, other = (model.rerank(start + end, ["电池"])[0].score for end in ("锂" * 30, "耕" * 30))
    assert one != other


def test_a_reranker_that_shows_no_gain_is_tuned_in_full_only_for_bare_names_or_a_given_budget(
    backbone, monkeypatch, tmp_path
):
    steps, step = [], Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda *arguments: (steps.append(1), step(*arguments))[1])
    monkeypatch.setattr("labelpair_rerank.fusion._LEAST_LIKELIHOOD_GAIN", np.inf)
    ids = [str(number) for number in range(6)]
    rows = [row | {"label": ids[at % 6]} for at, row in enumerate(patents(300, 0))]
    named = [{"id": each, "name": "电池" * 12} for each in ids]

    def tuned(labels, **rerank):
        """The steps, and the held-out rows' numbers of candidates."""
        steps.clear()
        config = {"recall": {"min_score": 0}, "rerank": {"candidate_tokens": 4, "epochs": 1, **rerank}}
        model = labelpair.train(rows, labels=labels, backbone=backbone, device="cpu", config=config)
        assert "rerank" not in {each.stage for each in model.predict(patents(40, 2))}
        model.save(folder := tmp_path / str(len(list(tmp_path.iterdir()))))
        return len(steps), set(read_held_out(ModelFolder(folder)).rerank.shortlisted.sum(axis=1))

    whole, candidates = tuned(None, token_budget=60_000)
    assert (whole > 12, candidates) == (True, {6})
    assert tuned(None) == (whole // 6, {4})
    assert tuned(named, folds=1) == (whole, {6})
    assert tuned([each | {"keywords": "锂"} for each in named]) == (whole // 3, {6})
