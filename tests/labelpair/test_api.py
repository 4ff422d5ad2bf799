import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import labelpair
from labelpair.workflows.taxonomy.label_set import name_from_id
from tests.tiny import TOPICS, multi_label_rows, single_label_rows

ROWS = single_label_rows(40)
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]


def test_a_path_a_data_frame_dicts_and_strings_give_the_same(write_rows):
    models = [labelpair.train(data, preset="fast") for data in (write_rows(ROWS), pd.DataFrame(ROWS), ROWS)]
    first, *others = (each.predict(TEXTS) for each in models)
    assert others == [first, first]
    assert [(each.id, each.labels, each.stage) for each in first[:2]] == [
        ("1", ["电池"], "lexical"),
        ("2", ["通信"], "lexical"),
    ]


def test_columns_named_in_training_serve_again():
    rows = [{"话": row["text"], "类": row["label"]} for row in ROWS]
    model = labelpair.train(rows, preset="fast", text_col="话", label_col="类")
    assert model.predict([{"话": "锂极液"}])[0].labels == ["电池"]
    assert model.evaluate(rows)["accuracy"] == 1


def test_a_label_with_no_rows_is_found_by_its_keywords(tmp_path):
    (tmp_path / "labels.csv").write_text("id,keywords\n电池,\n航天,火箭;卫星;轨道\n", encoding="utf-8")
    with pytest.warns(UserWarning, match="The label table lacks labels '通信'"):
        model = labelpair.train(ROWS, labels=tmp_path / "labels.csv", preset="fast")
    assert model.predict(["火箭卫星"])[0].labels == ["航天"]


@pytest.mark.slow
def test_scores_are_calibrated(model):
    rows = single_label_rows(600, seed=3, noise=0.5)
    predictions = model.predict(rows)
    accuracy = np.mean([each.labels == [row["label"]] for each, row in zip(predictions, rows, strict=True)])
    assert 0.6 < accuracy < 0.9
    assert np.mean([each.candidates[0].score for each in predictions]) == pytest.approx(accuracy, abs=0.07)


def test_evaluate_measures_what_predict_gives(model):
    rows = single_label_rows(100, seed=4, noise=0.6)
    report = model.evaluate(rows)
    for stage, mode in (("auto", "auto"), ("rerank", "always"), ("recall", "never")):
        right = [
            each.labels == [row["label"]]
            for each, row in zip(model.predict(rows, rerank=mode), rows, strict=True)
        ]
        assert report["stages"][stage]["accuracy"] == np.mean(right)
    assert report["share_reranked"] == np.mean([each.stage == "rerank" for each in model.predict(rows)])
    assert report["recall_at"]["1"] == report["stages"]["recall"]["accuracy"]


def test_head_and_tail_go_by_the_training_rows():
    model = labelpair.train([row for row in ROWS if row["label"] == "电池"] + ROWS[1:4], preset="fast")
    report = model.evaluate([{"text": "锂极液", "label": "电池"}, {"text": "锂极", "label": "通信"}])
    assert report["head"] == pytest.approx({"labels": 1, "micro_f1": 2 / 3, "macro_f1": 2 / 3})
    assert report["tail"] == {"labels": 3, "micro_f1": 0, "macro_f1": 0}


def test_rerank_gives_independent_probabilities_best_first(model):
    matches = model.rerank("锂极液", list(TOPICS))
    assert [each.score for each in matches] == sorted((each.score for each in matches), reverse=True)
    assert all(
        0 < each.score == model.rerank("锂极液", [list(TOPICS)[each.index]])[0].score < 1 for each in matches
    )
    assert model.rerank("锂极液", []) == []


def test_a_model_without_a_reranker_says_how_to_get_one():
    with pytest.raises(labelpair.ModelError, match="--preset balanced"):
        labelpair.train(ROWS, preset="fast").rerank("锂", ["电池"])


def test_an_unsaved_model_leaves_no_texts_behind(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model = labelpair.train(ROWS, preset="fast")
    assert len(list(tmp_path.iterdir())) == 1
    del model
    gc.collect()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("label_id", "name"),
    [
        *[(code, "") for code in ("17", "DV3", "H04W 72/04", "A", "class_12", "类别3")],
        *[
            ("card_arrival", "card arrival"),
            ("5G通信", "5G通信"),
            ("tax", "tax"),
            ("3D printing", "3D printing"),
        ],
    ],
)
def test_an_id_is_a_name_unless_it_is_a_code(label_id, name):
    assert name_from_id(label_id) == name


def test_the_estimator_works_in_cross_validation():
    assert cross_val_score(labelpair.Classifier(preset="fast"), np.array(TEXTS), LABELS, cv=2).tolist() == [
        1,
        1,
    ]


def test_the_estimator_keeps_the_type_and_order_of_classes():
    numbers = [[10, 9, -1, 200][row % 4] for row in range(40)]
    estimator = labelpair.Classifier(preset="fast").fit(pd.DataFrame({"text": TEXTS}), numbers)
    assert estimator.classes_.tolist() == [-1, 9, 10, 200]
    assert estimator.predict(TEXTS).tolist() == numbers
    probabilities = estimator.predict_proba([TEXTS[0], ""])
    assert (probabilities[0].argmax(), probabilities[1].tolist()) == (2, [0.25] * 4)


def test_the_estimator_takes_an_indicator_matrix():
    rows = multi_label_rows(90)
    texts, matrix = (
        [row["text"] for row in rows],
        [[int(topic in row["labels"]) for topic in TOPICS] for row in rows],
    )
    assert labelpair.Classifier(preset="fast").fit(texts, matrix).predict(texts).tolist() == matrix


def test_a_model_can_be_sent_to_another_process(model):
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS, rerank="always") == model.predict(
        TEXTS, rerank="always"
    )


def test_rerank_reads_a_document_past_a_candidates_length(model):
    first, second = model.rerank("锂极液", ("的" * 30 + ending * 20 for ending in ("锂极", "针管")))
    assert first.score > second.score


def test_an_input_without_a_trained_field_gets_a_warning():
    model = labelpair.train(
        [{"title": row["text"], "abstract": "一", "label": row["label"]} for row in ROWS], preset="fast"
    )
    with pytest.warns(UserWarning, match="abstract=NAME"):
        model.predict([{"title": "锂", "summary": "极"}])


def test_several_labels_from_one_example_each():
    rows = [{"text": letters, "label": number} for number, letters in enumerate(TOPICS.values())]
    model = labelpair.train(rows, preset="fast", task="multi")
    assert [each.labels for each in model.predict([rows[2]["text"], "hello"])] == [["2"], []]


@pytest.mark.parametrize("text", ["锂极液", "锂极液" * 1000], ids=len)
def test_a_bare_text_is_told_to_go_in_a_list(model, text):
    with pytest.raises(labelpair.LabelpairError, match="in a list"):
        model.predict(text)


def test_columns_by_number_are_remembered_by_their_names():
    rows = [{"a": row["id"], "b": row["text"], "c": row["label"]} for row in single_label_rows(40)]
    model = labelpair.train(rows, text_col=2, label_col=3, id_col=1, preset="fast")
    (prediction,) = model.predict([{"b": rows[1]["b"], "a": "mine"}])
    assert (prediction.id, prediction.labels) == ("mine", [rows[1]["c"]])


def test_a_model_can_be_saved_as_the_working_directory(tmp_path, monkeypatch):
    model = labelpair.train(single_label_rows(20), preset="fast")
    (tmp_path / "m").mkdir()
    monkeypatch.chdir(tmp_path / "m")
    model.save(".")
    assert labelpair.load(tmp_path / "m").labels == model.labels
