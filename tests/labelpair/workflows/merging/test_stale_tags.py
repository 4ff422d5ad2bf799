"""What a user has said outlives the files that still say otherwise."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from paircascade.storage.save import read_labels
from paircore.store.model_folder import ModelFolder
from tests.edits import stored_labels, stored_rows, type_into

CORRECTION = "labelpair_correction"


@pytest.fixture
def again(m, run):
    return lambda files="": run(f"train {files} --from m -o m").err


def labels_of(model="m"):
    return read_labels(ModelFolder(Path(model))).by_id


def test_a_correction_outlives_the_stale_tag_of_the_next_sheet(again):
    assert "the id 'EX001' from '电池' to '光伏'" in again("round1.xlsx")
    said = again("round2.xlsx")
    assert stored_labels("m")["EX001"] == "光伏" and len(stored_rows("m")) == 49
    assert "Kept the labels of the id 'EX001'" in said and "changes the labels" not in said


@pytest.mark.parametrize("files", ["round1.xlsx round2.xlsx", "round2.xlsx round1.xlsx export.csv"])
def test_several_files_follow_the_same_rule(inputs, run, files):
    run(f"train {files} -o m --preset fast")
    assert stored_labels("m")["EX001"] == "光伏" and len(stored_rows("m")) == 49


def test_an_added_label_keeps_its_rows(again, run):
    assert (
        "'EX001', 'EX004', 'EX009' from '电池' to '负极'" in run("labels add m 负极 --examples split.csv").err
    )
    shutil.copy("export.csv", "copy.csv")
    again("export.csv copy.csv --labels labels.csv")
    run("labels add m --examples export.csv")
    assert [row for row, label in stored_labels("m").items() if label == "负极"] == [
        "EX001",
        "EX004",
        "EX009",
    ]


def test_a_tag_that_has_changed_since_wins_even_if_it_is_changed_back(again):
    again("round1.xlsx")
    for label in ("废气治理", "电池"):
        type_into("export.csv", "EX001", "分类", label)
        assert f"to '{label}'" in again("export.csv")
        again("round1.xlsx round2.xlsx")
        assert stored_labels("m")["EX001"] == label


def test_a_correction_that_is_carried_along_is_stale_and_one_that_is_typed_anew_is_not(again, run):
    again("round1.xlsx")
    run("labels add m 负极 --examples split.csv")
    run("predict m round1.xlsx -o carried.xlsx --keep-columns")
    shutil.copy("round1.xlsx", "copy.xlsx")
    again("round1.xlsx copy.xlsx carried.xlsx")
    assert stored_labels("m")["EX001"] == "负极"
    run("predict m export.csv -o fresh.csv --keep-columns")
    type_into("fresh.csv", "EX001", CORRECTION, "光伏")
    again("fresh.csv")
    assert stored_labels("m")["EX001"] == "光伏"


def test_a_former_id_that_is_used_again_does_not_take_back_its_rows(again, run):
    run("labels rename m 电池 储能")
    run("labels add m 电池 --examples split.csv")
    again("export.csv --labels labels.csv")
    assert [list(stored_labels("m").values()).count(each) for each in ("电池", "储能")] == [3, 5]


def test_changes_of_labels_outlive_the_table(again, run):
    for change in (
        "rename m 光伏 太阳能 --name 光伏发电",
        "rename m 医疗 健康",
        "merge m 污水处理 废气治理 --into 污染治理",
        "remove m 诊断设备",
        "add m 风电 --parent 能源 --keywords 风轮",
    ):
        run(f"labels {change}")
    changed, rows = labels_of(), stored_labels("m")
    for files in ("", "export.csv"):
        again(f"{files} --labels labels.csv")
        assert (labels_of(), stored_labels("m")) == (changed, rows)


def test_edits_of_the_table_reach_the_changed_labels(again, run):
    run("labels merge m 污水处理 废气治理 --into 污染治理")
    run("labels rename m 医疗 健康")
    type_into("labels.csv", "污水处理", "keywords", "废水; 湿地")
    type_into("labels.csv", "光伏", "description", "太阳能发电")
    with Path("labels.csv").open("a", encoding="utf-8") as table:
        table.write("药物,医疗,治病的药,\n")
    again("--labels labels.csv")
    labels = labels_of()
    assert labels["污染治理"].keywords == ("废水", "湿地", "烟气", "除尘", "脱硫", "吸附", "排放")
    assert (labels["光伏"].description, labels["药物"].parent) == ("太阳能发电", "健康")


def test_a_label_without_rows_goes_when_it_is_deleted_from_the_table(again):
    original = Path("labels.csv").read_bytes()
    Path("labels.csv").write_bytes(original + "药物,医疗,治病的药,\n".encode())
    again("--labels labels.csv")
    assert "药物" in labels_of()
    Path("labels.csv").write_bytes(original)
    again("--labels labels.csv")
    assert "药物" not in labels_of()


def test_a_row_number_is_no_id(inputs, run):
    run("train r1.csv -o m --preset fast")
    run("train r2.csv --from m -o m")
    assert len(stored_rows("m")) == 6


def test_a_file_without_abstracts_takes_none_away(again):
    before = {row.id: row for row in stored_rows("m")}
    again("title-only.csv")
    assert {row.id: row for row in stored_rows("m")} == before


def test_a_mended_title_is_the_same_row(again):
    again("title-mended.csv")
    (row,) = (row for row in stored_rows("m") if row.id == "EX001")
    assert (row.title, row.labels) == ("硅碳负极及制备方法", ("光伏",))


def test_replaced_rows_are_reported_too(again):
    again("round1.xlsx")
    assert "'EX001' from '光伏' to '电池'" in again("export.csv --replace-rows")


def test_an_answer_that_was_typed_over_is_a_correction_and_outlasts_the_next_guess(m, run):
    assert "first 'EX051', it is typed over" in run("train overtyped.xlsx -o typed --preset fast").err
    run("predict m overtyped.xlsx -o next.csv --keep-columns")
    run("train next.csv -o next --preset fast")
    for model in ("typed", "next"):
        assert stored_labels(model) == stored_labels(m) | {"EX050": "电池", "EX051": "光伏"}


def test_a_new_parent_outlives_the_paths_of_a_sheet(inputs, run):
    run("train levels.csv -o m --preset fast")
    child = next(label for label in labels_of().values() if label.parent)
    other = next(label.id for label in labels_of().values() if not label.parent and label.id != child.parent)
    run(f"labels rename m {child.id} --parent {other}")
    changed, rows = labels_of(), stored_labels("m")
    run("train levels.csv --from m -o m --replace-rows")
    assert (labels_of(), stored_labels("m")) == (changed, rows) and changed[child.id].parent == other


def test_an_answer_is_typed_over_in_a_sheet_without_the_correction_column(m, run):
    workbook = openpyxl.load_workbook("overtyped.xlsx")
    workbook.active.delete_cols(workbook.active.max_column)
    workbook.save("short.xlsx")
    run("train short.xlsx --from m -o m")
    assert stored_labels(m)["EX051"] == "光伏" and len(stored_labels(m)) == 49


def test_a_correction_with_a_former_id_is_no_misspelling(m, run):
    type_into("round1.xlsx", "EX002", "labelpair_correction", "old")
    run("labels rename m 光伏 old")
    run("labels rename m old new")
    assert "Only the corrections" not in run("train round1.xlsx --from m -o m").err
    assert stored_labels(m)["EX002"] == "new"


def test_labelpairs_own_columns_are_known_in_capitals(m, run):
    run("predict m export.csv -o out.csv --keep-columns")
    type_into("out.csv", "EX050", "labelpair_labels", "光伏")
    header, _, rows = Path("out.csv").read_bytes().partition(b"\n")
    Path("out.csv").write_bytes(header.upper() + b"\n" + rows)
    run("predict m out.csv -o next.csv --keep-columns")
    assert Path("next.csv").read_bytes().partition(b"\n")[0] == header
    run("train next.csv --from m -o m")
    assert stored_labels("m")["EX050"] == "光伏"


def test_predictions_of_none_fits_are_no_corrections(inputs, run):
    export = Path("export.csv")
    export.write_text(export.read_text("utf-8").replace(",光伏\n", ",(none fits)\n"), "utf-8")
    run("train export.csv -o m --preset fast")
    tags = stored_labels("m")
    run("predict m export.csv -o out.csv --keep-columns")
    type_into("out.csv", "EX053", CORRECTION, "(ok)")
    run("train out.csv --from m -o m")
    assert stored_labels("m") == tags | {"EX053": ""}
