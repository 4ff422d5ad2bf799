import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.annotation.answers import answer_cell, plain_row
from paircore.io.annotation.writers import AnnotationBatch, Pick, companion, write_batch
from paircore.io.columns.options import Columns
from paircore.io.labels.cells import parse_labels
from paircore.io.read.records import read_records
from paircore.io.rows import Row
from paircore.labels import Label, LabelSet
from paircore.predictions import Candidate
from paircore.records import Record

SUFFIXES = [".xlsx", ".csv", ".json", ".jsonl"]
LABELS = LabelSet([Label("00", "<伞> & $x"), Label("b_c", "b c")])
PATENT = {"title": "=伞", "assignee": "", "abstract": 'a, "b"\nc', "text": "+1", "label": "own column"}


def written(path, fields=PATENT, *, multi_label=False):
    pick = Pick(Record("007", fields, group="g"), ("00",), [Candidate("00", 0.6), Candidate("b_c", 0.3)])
    write_batch(AnnotationBatch([pick], LABELS, multi_label), *filter(None, (path, companion(path))))
    return path


def annotation(*choices, **more):
    result = {"from_name": "label", "to_name": "text", "type": "choices", "value": {"choices": choices}}
    return {"result": [result] if choices else [], "was_cancelled": False} | more


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("fields", [PATENT, {"text": "伞"}, {"title": "伞"}])
def test_an_untouched_file_has_its_fields_and_no_answer_whatever_the_options(tmp_path, suffix, fields):
    path = written(tmp_path / f"next{suffix}", fields)
    for columns in (Columns(), Columns(("title=名",), "guess", "|", "pn", "family", "cp1252")):
        assert list(read_records(path, columns)) == [Record("007", fields, None, "g")]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_patents_codes_group_and_sampling_come_back(tmp_path, suffix):
    record = Record("007", {"title": "伞"}, group="g", codes=("B64D27/24", "H02K7/18"), sampling="random")
    path = tmp_path / f"next{suffix}"
    write_batch(AnnotationBatch([Pick(record)], LABELS, False), *filter(None, (path, companion(path))))
    (read,) = read_records(path)
    assert (read, read.sampling) == (record, "random")


texts = st.text("a伞 ,;\t\n\"'=<&_x0D\x01", max_size=9).map(lambda middle: f"={middle}y")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(texts, st.sampled_from(SUFFIXES))
def test_any_text_comes_back(tmp_path_factory, text, suffix):
    path = written(tmp_path_factory.getbasetemp() / f"any{suffix}", {"title": text, "abstract": "z"})
    assert next(read_records(path)).fields == {"title": text, "abstract": "z"}


@pytest.mark.parametrize(
    ("column", "cell", "labels"),
    [
        ("labels", " ", None),
        ("labels", ";", None),
        ("labels", [], None),
        ("labels", "[]", ()),
        ("labels", "（None fits）", ()),
        ("label", ["(none fits)"], ()),
        ("labels", "a；b; ", ("a", "b")),
        ("label", "a; b", ("a; b",)),
        ("label", 3.0, ("3",)),
        ("label", {"choices": ["a", "b"]}, ("a", "b")),
        *(("labels", answer_cell(each, several=True), each) for each in [("a;b", "c"), ("[1]",), ()]),
    ],
)
def test_what_an_answer_means(column, cell, labels):
    assert parse_labels(plain_row(Row(1, {column: cell, "labelpair_pick": 1})).cells[column]) == labels


@pytest.mark.parametrize(
    ("annotations", "labels"),
    [
        ([], None),
        ([annotation()], None),
        ([annotation("b_c", was_cancelled=True)], None),
        ([annotation("b_c"), annotation("00", was_cancelled=True)], ("b_c",)),
        ([annotation("(none fits)")], ()),
        ([annotation("b_c", "00")], ("00", "b_c")),
        ([annotation("00"), annotation("b_c")], ("b_c",)),
        ([annotation("00"), annotation("00"), annotation("b_c")], ("00",)),
        ([annotation("00", ground_truth=True), annotation("b_c")], ("00",)),
    ],
)
def test_label_studios_export(tmp_path, annotations, labels):
    path = written(tmp_path / "next.json", multi_label=True)
    (task,) = json.loads(path.read_text())
    path.write_text(json.dumps([task | {"id": 91, "annotations": annotations}]))
    assert list(read_records(path)) == [Record("007", PATENT, labels, "g")]


@pytest.mark.parametrize(
    ("annotations", "cause"), [([annotation("00", "(none fits)")], "has both"), ([7], "Export JSON again")]
)
def test_an_answer_that_makes_no_sense_is_named(write_rows, annotations, cause):
    path = write_rows([{"data": {"text": "a", "labelpair_pick": 1}, "annotations": annotations}])
    with pytest.raises(DataError, match=f"line 1: .*{cause}"):
        list(read_records(path))


def test_a_retyped_header_reads_the_same(tmp_path):
    (tmp_path / "a.csv").write_text("ID,Title,Labels,Guess,Labelpair Pick\n7,a,x; y,z,1\n")
    assert list(read_records(tmp_path / "a.csv")) == [Record("7", {"title": "a"}, ("x", "y"))]


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_labelling_config_fits_the_tasks(tmp_path, multi_label):
    (task,) = json.loads(written(tmp_path / "next.json", multi_label=multi_label).read_text())
    text, question = ElementTree.parse(tmp_path / "next.config.xml").getroot()
    (result,) = task["predictions"][0]["result"]
    assert (result["from_name"], result["to_name"]) == (question.get("name"), text.get("name"))
    assert task["data"][text.get("value")[1:]].startswith("=伞\na, ")
    assert question.get("choice") == ("multiple" if multi_label else "single")
    assert [each.get("alias", each.get("value")) for each in question] == ["00", "b_c", "(none fits)"]
    assert result["value"] == {"choices": ["00"]}


def test_an_empty_list_is_no_answer_from_doccano_but_none_fits_in_a_plain_file(tmp_path, write_rows):
    line = json.loads(written(tmp_path / "next.jsonl").read_text())
    exported = write_rows([line | {"id": 1, "Comments": []}, line | {"id": 2, "label": ["b_c"]}])
    assert [(each.id, each.labels) for each in read_records(exported)] == [("007", None), ("007", ("b_c",))]
    others = write_rows([{"text": "a", "label": [], "Comments": []}, {"text": "a", "label": []}])
    assert [each.labels for each in read_records(others)] == [None, ()]
