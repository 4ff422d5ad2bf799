"""An export with the same made-up patents in two languages, through the commands."""

import json

import pytest

import labelpair
from paircore.io.read.tables import read_rows
from tests.paircore.sheets import save

HEADER = ["公开(公告)号", "标题(译)(简体中文)", "标题(译)(English)", "[标]当前申请(专利权)人", "IPC主分类号"]
SUBJECTS = [("雨伞", "umbrella", "A45B19/00"), ("电池", "battery", "H01M4/13")]
PARTS = [("骨架", "frame"), ("外壳", "case"), ("支座", "stand"), ("盖板", "lid"), ("把手", "grip")]
ROWS = [
    [f"CN{code[0]}{number}", f"一种{thing}的{part}", f"The {english_part} of the {english}", "-", code]
    for thing, english, code in SUBJECTS
    for number, (part, english_part) in enumerate(PARTS)
]
SUBCLASSES = [[row[-1][:4]] for row in ROWS]


@pytest.fixture
def export(tmp_path):
    return save(tmp_path / "export.XLSX", result=[HEADER, *ROWS])


def trained(language):
    rows = [{"title": row[1 if language == "zh" else 2], "label": row[-1][:4]} for row in ROWS]
    return labelpair.train(rows, preset="fast")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("language", "column"), [("zh", HEADER[1]), ("en", HEADER[2])])
def test_a_model_takes_its_own_language_and_says_so(cli, export, tmp_path, language, column):
    trained(language).save(tmp_path / "model")
    outcome = cli("predict", tmp_path / "model", export, "-o", tmp_path / "out.jsonl")
    assert outcome.err.count(f"title from {column!r}") == 1
    assert "Warning" not in outcome.err
    assert [row.cells["labels"] for row in read_rows(tmp_path / "out.jsonl")] == SUBCLASSES


def test_a_model_remembers_its_level(cli, export, tmp_path):
    assert (
        cli("train", export, "--label-level", "class", "--preset", "fast", "-o", tmp_path / "m").status == 0
    )
    report = json.loads(cli("evaluate", tmp_path / "m", export, "--json").out)
    assert (list(report["labels"]), report["accuracy"]) == (["A45", "H01"], 1)


def test_suggest_does_not_take_the_databases_codes_for_answers(cli, export, tmp_path):
    assert cli("suggest", export, "--preset", "fast", "-n", "4", "-o", tmp_path / "next.csv").status == 0
    picked = [row.cells["id"] for row in read_rows(tmp_path / "next.csv")]
    assert len({row[0] for row in ROWS}.intersection(picked)) == 4


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        ({"title": "The rib of an umbrella"}, "texts in Chinese, but 100% of these are in English"),
        ({"abstract": "雨伞的骨架"}, "field title, which this input lacks"),
        ({"title": "", "abstract": "雨伞的骨架"}, "field title, which this input lacks"),
        ({"title": "雨伞", "abstract": "可折叠"}, "field abstract, which the model did not learn from"),
    ],
)
def test_texts_unlike_the_models_get_a_warning(row, warning):
    model = trained("zh")
    with pytest.warns(UserWarning, match=warning):
        model.predict([row] * 20)


@pytest.mark.filterwarnings("error")
def test_a_model_of_two_languages_warns_only_of_a_third():
    rows = [{"title": title, "label": row[-1]} for row in ROWS for title in row[1:3]]
    model = labelpair.train(rows, preset="fast")
    model.predict(["雨伞", "battery"])
    with pytest.warns(UserWarning, match="Chinese or English, but 100% of these are in Japanese"):
        model.predict(["折りたたみ傘"])


def test_labels_that_lost_their_zeros_are_pointed_out():
    rows = [{"title": row[1], "label": label} for row, label in zip(ROWS, ["07", "7", "10"], strict=False)]
    with pytest.warns(UserWarning, match="'7' and '07' count as two labels"):
        labelpair.train(rows, preset="fast")


def test_the_sheet_named_for_training_serves_the_pool_where_it_has_one(cli, tmp_path):
    new = [HEADER, *([f"{row[0]}B", f"{row[1]}装置", *row[2:]] for row in ROWS)]
    tagged = save(tmp_path / "a.xlsx", old=[HEADER, *ROWS[:2]], tagged=[HEADER, *ROWS])
    train = ("train", tagged, "--preset", "fast", "--sheet", "tagged", "-o", tmp_path / "model")
    for sheets in ({"only": new}, {"other": new[:3], "tagged": new}):
        assert "10 unlabelled texts" in cli(*train, "--unlabeled", save(tmp_path / "b.xlsx", **sheets)).err


def test_a_corrected_sheet_teaches_its_corrections_and_none_of_its_guesses(cli, export, tmp_path):
    trained("zh").save(tmp_path / "first")
    cli("predict", tmp_path / "first", export, "--keep-columns", "-o", tmp_path / "out.xlsx")
    train = ("train", tmp_path / "out.xlsx", "--preset", "fast", "-o", tmp_path / "next")
    outcome = cli(*train)
    assert (outcome.status, "only a model's guesses" in outcome.err) == (2, True)

    rows = [row.cells for row in read_rows(tmp_path / "out.xlsx")]
    for place, correction in {0: "(ok)", 1: "A45B", 5: "cells", 6: "cells"}.items():
        rows[place]["labelpair_correction"] = correction
    save(tmp_path / "out.xlsx", result=[list(rows[0]), *(list(row.values()) for row in rows)])
    assert "Only the corrections have the label 'cells'" in cli(*train).err
    manifest = json.loads((tmp_path / "next/manifest.json").read_bytes())
    assert manifest["label_counts"] == {"A45B": 2, "cells": 2}


def test_a_databases_codes_do_not_join_a_models_own_labels(cli, export, tmp_path):
    model = tmp_path / "model"
    labelpair.train([{"title": row[1], "label": row[1][2:4]} for row in ROWS], preset="fast").save(model)
    for command in (["labels", "add", model, "--examples"], ["train", "--from", model, "-o", model]):
        outcome = cli(*command, export)
        assert outcome.status == 2 and "no label column" in outcome.err
    assert "A45B" not in cli("labels", "add", model, "新品", "--examples", export).err


@pytest.mark.filterwarnings("error")
def test_a_databases_assignee_is_left_out_for_a_model_that_learnt_from_none():
    model, titles = trained("zh"), [{"title": row[1]} for row in ROWS]
    assert model.predict([row | {"申请（专利权）人": "雨伞厂"} for row in titles]) == model.predict(titles)
