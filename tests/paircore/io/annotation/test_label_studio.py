import json
from pathlib import Path

import pytest

from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_records
from paircore.records import Record
from tests.paircore.sheets import read_with_rows

INPUTS = Path(__file__).parents[3] / "inputs"


def task(number, data, **answers):
    result = [
        {"from_name": name, "to_name": "shown", "type": "choices", "value": {"choices": choices}}
        for name, choices in answers.items()
    ]
    return {"id": number, "data": data, "annotations": [{"result": result}] * bool(result), "predictions": []}


@pytest.fixture
def export(tmp_path):
    def write(*tasks):
        (tmp_path / "project.json").write_text(json.dumps(tasks))
        return tmp_path / "project.json"

    return write


def labels(*arguments, **options):
    return [record.labels for record in read_records(*arguments, **options)]


def test_json_min():
    records = list(read_records(INPUTS / "label-studio-min.json"))
    assert records[0] == Record("1", {"text": "一种锂电池隔膜及其涂布方法"}, ("电池",))
    assert (len(records), sum(len(record.labels) > 1 for record in records)) == (22, 4)


def test_the_bookkeeping_of_json_min_is_not_read_but_kept(export):
    row = {"text": "pump", "id": 4, "label": "a", "annotator": 1, "annotation_id": 9, "lead_time": 2.5}
    ((record, cells),) = read_with_rows(export(row))
    assert (record, cells) == (Record("4", {"text": "pump"}, ("a",)), row)
    assert next(read_records(export(row), Columns(group="annotator"))).group == "1"


@pytest.mark.parametrize("key", ["text", "my_field"])
@pytest.mark.parametrize("question", ["label", "topic", "text"])
def test_any_question_about_any_key(export, key, question):
    tasks = [task(7, {key: "pump"}), task(8, {key: "seal"}, **{question: ["b", "a"]})]
    expected = [Record("7", {"text": "pump"}), Record("8", {"text": "seal"}, ("a", "b"))]
    assert list(read_records(export(*tasks))) == list(read_records(tasks)) == expected


def test_the_datas_own_id_stays_and_its_own_labels_give_way(export):
    data = {"publication number": "CN1A", "title": "Pump", "category": "old", "mine": "older"}
    path = export(task(7, data, topic=["new"]))
    assert list(read_records(path)) == [Record("CN1A", {"title": "Pump"}, ("new",))]
    assert labels(path, trained_on=Columns(label="mine")) == [("new",)]
    assert labels(path, Columns(label="category")) == [("old",)]


def test_kept_columns_are_the_tasks_data_and_answer(export):
    ((_, cells),) = read_with_rows(export(task(7, {"title": "Pump", "label": "old"}, topic=["new"])))
    assert cells == {"id": 7, "title": "Pump", "label": ["new"], "data.label": "old"}


def test_one_of_several_questions_is_chosen(export):
    path = export(task(1, {"text": "pump"}, topic=["a"]), task(2, {"text": "seal"}, topic=["b"], mood=["c"]))
    with pytest.raises(DataError, match=r"several questions: 'topic', 'mood'. Choose with --label-col"):
        labels(path)
    assert labels(path, Columns(label="mood")) == [None, ("c",)]
    assert labels(path, trained_on=Columns(label="topic")) == [("a",), ("b",)]
    assert [record.text for record in read_records(path, labels="ignore")] == ["pump", "seal"]


def test_only_choices_about_the_whole_text_are_labels(export):
    results = [
        {"from_name": "note", "type": "textarea", "value": {"text": ["unsure"]}},
        {"from_name": "span", "type": "choices", "value": {"start": 0, "end": 2, "choices": ["x"]}},
        {"from_id": "a", "to_id": "b", "type": "relation"},
        {"from_name": "tree", "type": "taxonomy", "value": {"taxonomy": [["energy", "battery"]]}},
    ]
    assert labels(export({"data": {"text": "cell"}, "annotations": [{"result": results}]})) == [("battery",)]


def test_a_row_that_merely_has_a_key_named_data_is_no_task(export):
    assert labels(export({"text": "pump", "label": "a", "data": {"x": 1}, "annotations": []})) == [("a",)]
