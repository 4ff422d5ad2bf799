"""In a single-label task, "none fits" is an answer like any label, but no label of the user's."""

import json
from xml.etree import ElementTree

import pytest

import labelpair
from labelpair.reports.scorecard import GivenAnswers
from paircore.io.read.tables import read_rows
from paircore.labels import NONE_FITS, Label, LabelSet
from paircore.predictions import Candidate, Prediction
from paircore.records import Record
from tests.tiny import TOPICS, single_label_rows

OWN = ["农机", "电池", "通信"]


def rows(count, seed=0, noise=0.0, *, none=()):
    """The texts about medicine fit no label."""
    return [
        row | {"label": none or []} if row["label"] == "医疗" else row
        for row in single_label_rows(count, seed, noise)
    ]


NOISE = [row["text"] for row in rows(16, seed=2) if not row["label"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fast") / "model"
    labelpair.train(rows(60), preset="fast").save(folder)
    return folder


def answers(model):
    return {(*each.labels, each.candidates[0].label) for each in model.predict(NOISE)}


def test_it_scores_as_a_plain_label_does():
    # This id says nothing to the model, and sorts last.
    reports = [
        labelpair.train(rows(120, 0, 0.5, none=name), preset="fast").evaluate(
            rows(120, 1, 0.5, none=name), precision=0.8
        )
        for name in ((), "c_99999")
    ]
    own, plain = reports
    assert 0 < own["coverage"] < 1
    assert own["labels"][NONE_FITS]["support"] == 30
    assert json.dumps(own) == json.dumps(plain).replace("c_99999", NONE_FITS)


def test_cv_counts_it_in_every_stage_and_comparison():
    report = labelpair.cross_validate(rows(40), folds=2, preset="fast")
    assert {own["accuracy"] for own in report["stages"].values()} == {report["accuracy"]}
    assert report["labels"][NONE_FITS]["recall"] > 0.8
    compared = labelpair.compare_settings(rows(40), {"a": {}, "b": {"seed": 1}}, folds=2, preset="fast")
    assert compared["settings"]["a"]["macro_f1"] == pytest.approx(report["macro_f1"])


def test_a_declined_row_is_no_such_answer():
    given = GivenAnswers(LabelSet([Label("a")]).with_none_fits(), multi_label=False)
    for truth, review in (((), False), (("a",), False), ((), True), ((), True)):
        prediction = Prediction("1", [], [Candidate(NONE_FITS, 0.6)], "recall", review=review)
        given.add(Record("1", {"text": "x"}, truth), prediction, prediction)
    assert given.at_precision() == {"precision": 0.5, "coverage": 0.5, "share_no_fit": 0}


def test_a_model_that_lacks_the_answer_gets_such_rows_wrong():
    report = labelpair.train([row for row in rows(40) if row["label"]], preset="fast").evaluate(rows(20, 1))
    assert (report["accuracy"], report["labels"][NONE_FITS]["f1"]) == (0.75, 0)
    assert sum(each["rows"] for each in report["confusions"] if each["truth"] == NONE_FITS) == 5


@pytest.mark.parametrize("task", ["single", "multi"])
def test_it_may_be_typed_in_any_label_column(task):
    model = labelpair.train(rows(40, none=NONE_FITS), preset="fast", task=task)
    assert (model.labels, [each.labels for each in model.predict(NOISE)]) == (OWN, [[]] * 4)
    assert model.evaluate(rows(20, 1, none=NONE_FITS))["accuracy"] == 1


def test_a_label_table_may_still_list_a_label_of_that_name():
    table = [{"id": label} for label in (*OWN, NONE_FITS)]
    model = labelpair.train(rows(40), labels=table, preset="fast")
    assert (model.labels, answers(model)) == ([*OWN, NONE_FITS], {(NONE_FITS, NONE_FITS)})
    assert model.evaluate(rows(20, 1))["accuracy"] == 1
    assert answers(model.rename_label(NONE_FITS, "其他")) == {("其他", "其他")}


@pytest.mark.filterwarnings("ignore:A later file")
def test_a_stale_tag_does_not_undo_that_answer_after_a_renaming(write_rows):
    first, mended = write_rows(rows(40)), write_rows([rows(1)[0] | {"label": []}], "mended.jsonl")
    model = labelpair.train(first, preset="fast").add_labels(examples=mended)
    model = labelpair.train(first, start_from=model.rename_label("电池", "储能"))
    assert model.list_labels().set_index("id")["rows"]["储能"] == 9


def test_such_texts_give_only_negative_pairs():
    pairs = labelpair.make_pairs(rows(40))
    assert set(pairs["label_id"]) == set(OWN)
    assert set(
        pairs[pairs["text_id"].isin([row["id"] for row in rows(40) if not row["label"]])]["label"]
    ) == {0}


def test_it_is_not_listed_as_a_label(cli, folder):
    model = labelpair.load(folder)
    assert model.labels == list(model.list_labels()["id"]) == OWN
    card = json.loads(cli("inspect", folder, "--json").out)
    assert [each["id"] for each in card["labels"]] == list(card["label_counts"]) == OWN
    assert (card["task"], card["none_fits_rows"], card["held_out"]["accuracy"]) == ("single", 15, 1)


@pytest.mark.parametrize(
    "change", [("rename", NONE_FITS, "x"), ("remove", NONE_FITS), ("merge", NONE_FITS, "电池")]
)
def test_it_cannot_be_changed(cli, folder, change):
    outcome = cli("labels", change[0], folder, *change[1:])
    assert (outcome.status, "is an answer, not a label" in outcome.err) == (2, True)


def test_it_outlives_every_change_of_the_labels(cli, folder, tmp_path):
    said = cli("labels", "add", folder, "风电", "-o", tmp_path / "more").out
    assert ("4 labels" in said, NONE_FITS in said) == (True, False)
    model = labelpair.load(tmp_path / "more").rename_label("电池", "储能").merge_labels(["农机", "通信"])
    assert answers(model) == {(NONE_FITS,)}
    assert answers(model.remove_labels(["风电", "储能"])) == {(NONE_FITS,)}
    assert model.labels == ["通信"]
    assert answers(labelpair.train(rows(68)[65:67], start_from=model)) == {(NONE_FITS,)}


def test_examples_can_bring_it_and_take_it_away():
    noise = [row for row in rows(40) if not row["label"]]
    model = labelpair.train([row for row in rows(40) if row["label"]], preset="fast")
    assert answers(model.add_labels(examples=noise)) == {(NONE_FITS,)}
    with pytest.warns(UserWarning, match="from none to '医疗'"):
        model.add_label("医疗", examples=[{"id": row["id"], "text": row["text"]} for row in noise])
    assert {each.label for own in model.predict(NOISE) for each in own.candidates} <= {*OWN, "医疗"}
    assert answers(model) == {("医疗", "医疗")}


def test_suggest_guesses_it_and_offers_it_once(cli, folder, write_rows, tmp_path):
    pool = write_rows({"text": text} for text in NOISE)
    for name in ("next.xlsx", "next.json", "next.jsonl"):
        assert cli("suggest", folder, pool, "-n", 4, "-o", tmp_path / name).status == 0
    sheet = [row.cells for row in read_rows(tmp_path / "next.xlsx", known=["id"])]
    assert {row["guess"] for row in sheet} == {NONE_FITS}
    assert {row["runner_up"] for row in sheet} <= set(OWN)
    listed = json.loads((tmp_path / "next.labels.json").read_bytes())
    question = ElementTree.parse(tmp_path / "next.config.xml").getroot()[1]
    assert [each["text"] for each in listed] == [each.get("value") for each in question] == [*OWN, NONE_FITS]


def test_audit_finds_it_on_either_side():
    data = rows(80)
    data[0]["label"], data[2]["label"] = [], "通信"
    ranking = labelpair.audit(data, preset="fast").head(2).set_index("id")
    assert ranking.loc["r0", ["labels", "likelier_labels"]].tolist() == [[NONE_FITS], ["电池"]]
    assert ranking.loc["r2", ["labels", "likelier_labels"]].tolist() == [["通信"], [NONE_FITS]]


def test_a_hierarchy_leaves_it_at_the_top():
    table = [{"id": "电"}, {"id": "电池", "parent": "电"}, {"id": "通信", "parent": "电"}, {"id": "农机"}]
    model = labelpair.train(rows(60), labels=table, preset="fast")
    assert [(each.labels, each.paths) for each in model.predict(NOISE)] == [([], [])] * 4
    top, bottom = model.evaluate(rows(20, 1))["levels"]
    assert (top["labels"], bottom["labels"], top["accuracy"]) == (3, 4, 1)


def test_the_prediction_report_counts_it(cli, folder, write_rows, tmp_path):
    texts = write_rows({"text": row["text"]} for row in rows(16, seed=2))
    cli("predict", folder, texts, "-o", tmp_path / "out.csv", "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<dt>answered none fits</dt><dd>4</dd>" in page
    assert "<dt>given a label</dt><dd>12</dd>" in page


def test_a_model_with_no_rows_says_that_it_is_unchecked(cli, write_rows, tmp_path):
    table = [{"id": label, "rule": " OR ".join(TOPICS[label])} for label in OWN]
    texts, folder = write_rows({"text": row["text"]} for row in rows(40)), tmp_path / "model"
    labelpair.train(labels=table, unlabeled=texts, preset="fast").save(folder)
    assert labelpair.load(folder).evaluate(rows(20, 1))["labels"][NONE_FITS]["recall"] == 1
    assert "This model is unchecked" in cli("inspect", folder).out
    cli("predict", folder, texts, "-o", tmp_path / "out.csv", "--report", tmp_path / "page.html")
    assert "This model is unchecked" in (tmp_path / "page.html").read_text("utf-8")


def test_the_whole_cascade_learns_it_and_keeps_it_through_a_change(backbone):
    model = labelpair.train(rows(60), backbone=backbone, device="cpu")
    for own in (model, model.merge_labels(["电池", "通信"])):
        predictions = own.predict(NOISE, rerank="always")
        assert {(each.stage, *each.labels) for each in predictions} == {("rerank",)}
