"""Label tables with level columns, rules and codes."""

import csv

import pandas as pd
import pytest

from paircore.errors import DataError
from paircore.io.read.label_table import read_label_table, write_label_table
from paircore.labels import Label
from tests.paircore.sheets import save

HEADER = ["一级分支", "二级分支", "技术说明", "检索式", "IPC分类号"]
ROWS = [
    ["能源", "电池", "动力电池", "电池 NOT 燃料电池", "H01M 10/00；b60l53"],
    ["", "其他", "", "-", "H02J（供电）"],
    ["机体", "机翼", "", "TI=机翼", ""],
    ["", "其他", "", "机身", "/"],
    ["制造", "", "装配", "装配", "IPC=(B64F5* OR G01M)"],
]
LABELS = [
    Label("能源", "能源"),
    Label("电池", "电池", "动力电池", parent="能源", rule="电池 NOT 燃料电池", codes=("H01M10/00", "B60L53")),
    Label("能源##其他", "其他", parent="能源", codes=("H02J",)),
    Label("机体", "机体"),
    Label("机翼", "机翼", parent="机体", rule="TI=机翼"),
    Label("机体##其他", "其他", parent="机体", rule="机身"),
    Label("制造", "制造", "装配", rule="装配", codes=("B64F5", "G01M")),
]


def read(header, *rows):
    return read_label_table([dict(zip(header, row, strict=True)) for row in rows])


def test_merged_cells_under_a_title_beside_a_numbering(tmp_path):
    def merge(book):
        sheet = book.worksheets()[0]
        sheet.merge_range("A1:F1", "技术分解表")
        sheet.merge_range("B3:B4", "能源")
        sheet.merge_range("B7:C7", "制造")

    rows = [[], ["编号", *HEADER], *([at, *row] for at, row in enumerate(ROWS, 1)), [], ["", "注：初稿"]]
    assert read_label_table(save(tmp_path / "t.xlsx", merge, 表=rows)) == LABELS


@pytest.mark.parametrize(
    "header",
    [
        HEADER,
        ["一级分类", "二级分类", "定义", "检索式（中文）", "CPC"],
        ["Level 1", "Level 2", "Definition", "Search query", "IPC/CPC codes"],
        ["L1", "L2", "description", "rule", "codes"],
        ["Category", "Subcategory", "Scope", "Search string", "IPC"],
        ["技术分支", "", "说明", "检索策略", "分类号"],
    ],
)
def test_csv_and_data_frames_under_any_usual_names(header, tmp_path):
    with (path := tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *ROWS])
    assert read_label_table(path) == read_label_table(pd.read_csv(path)) == LABELS


def test_a_header_of_two_rows(tmp_path):
    rows = [["序号", "技术分支", "", *HEADER[2:]], ["", "一级", "二级", "", "", ""]]
    rows += [[at, *row] for at, row in enumerate(ROWS, 1)]
    pd.DataFrame(rows).to_csv(tmp_path / "t.csv", header=False, index=False)
    assert (
        read_label_table(save(tmp_path / "t.xlsx", 表=rows)) == read_label_table(tmp_path / "t.csv") == LABELS
    )


def test_a_written_table_keeps_rules_and_codes(tmp_path):
    write_label_table(tmp_path / "labels.csv", LABELS)
    assert read_label_table(tmp_path / "labels.csv") == LABELS


def test_a_heading_has_a_rule_in_a_row_or_a_column_of_its_own():
    expected = [Label("a", "a", rule="x"), Label("b", "b", parent="a", rule="y")]
    assert read(["L1", "L2", "rule"], ["a", "", "x"], ["", "b", "y"]) == expected
    assert read(["一级分支", "一级检索式", "二级分支", "检索式"], ["a", "x", "b", "y"]) == expected


def test_blank_levels_are_filled_only_within_their_block():
    rows = ["a", "b", "c"], ["", "", "d"], ["", "e", ""], ["f", "", "g"], ["h", "h", ""]
    parents = {label.id: label.parent for label in read(["L1", "L2", "L3"], *rows)}
    assert parents == {"a": "", "b": "a", "c": "b", "d": "b", "e": "a", "f": "", "g": "f", "h": ""}


def test_further_rows_and_columns_of_rules_are_joined_by_or():
    header = ["L1", "L2", "中文检索式", "英文检索式", "IPC", "CPC"]
    label = read(header, ["a", "b", "电", "x", "H01M", "Y02E"], ["", "", "池", "", "H01M", ""])[1]
    assert (label.rule, label.codes) == ("((电) OR (x)) OR (池)", ("H01M", "Y02E"))


def test_numbers_are_no_part_of_names_and_an_id_column_still_counts():
    numbered = read(["一级编号", "一级分支", "二级分支"], ["1", "1. 能源", "1.1 电池"], ["", "", "1.2 5G"])
    assert [label.name for label in numbered] == ["能源", "电池", "5G"]
    assert read(["id", "level 1", "level 2"], ["7", "a", "b"])[1] == Label("7", "b", parent="a")
    assert read(["分类号", "名称"], ["H01M", "电池"]) == [Label("H01M", "电池")]


def test_columns_that_only_group_labels_with_ids_change_nothing():
    for header in (["id", "top level", "x"], ["label", "L1", "L2"], ["id", "topic", "排除关键词"]):
        assert read(header, ["1", "a", "b"], ["2", "a", "b"]) == [Label("1"), Label("2")]


def test_no_word_after_not_stays_a_keyword(inputs):
    label = read_label_table("not-rule.csv")[0]
    assert label == Label("储能", rule="(电池 OR 充电) NOT (燃料电池 OR 太阳能 OR 光伏)")


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (3, "(机翼 OR 蒙皮", r"cell D4: in the '检索式' of the label '机翼', the bracket at character 1"),
        (3, "XX=机翼", r"cell D4: .* the field 'XX' is unknown"),
        (
            4,
            "B64C3; B64C3/",
            r"cell E4: in the 'IPC分类号' of the label '机翼', 'B64C3/' is no IPC or CPC code",
        ),
    ],
)
def test_an_error_names_the_cell_the_label_and_the_cause(column, cell, message, tmp_path):
    rows = [list(row) for row in (HEADER, *ROWS)]
    rows[3][column] = cell
    with pytest.raises(DataError, match=message):
        read_label_table(save(tmp_path / "t.xlsx", 表=rows))


def test_a_row_that_lacks_its_name_is_not_taken_for_the_one_above():
    with pytest.raises(DataError, match="row 2: 'a > b' has a description in an earlier row"):
        read(["L1", "L2", "description"], ["a", "b", "one"], ["", "", "two"])
