"""Choosing columns in model-written tables whose headers are unknown, or known from some database."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelpair.workflows.loading.input_checks import columns_to_remember, filled_fields
from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_input, read_records, readings
from paircore.io.read.survey import survey
from paircore.records import Record
from tests.paircore.sheets import save

DETECT = Columns()
INPUTS = Path(__file__).parents[3] / "inputs"
TITLES = [
    "一种锂电池隔膜",
    "钠离子电池正极",
    "电池包的液冷结构",
    "光伏组件的边框",
    "钙钛矿薄膜的制法",
    "光伏支架的转轴",
]
ABSTRACTS = [f"本发明公开了{title}，结构简单，便于批量制造，使用寿命更长。" for title in TITLES]
NUMBERS = [f"CN10000{number}A" for number in range(6)]
LABELS = ["电池"] * 3 + ["光伏"] * 3
FACTS = {
    "序号": range(1, 7),
    "简单法律状态": ["有效", "失效"] * 3,
    "Stand": ["Granted", "Pending"] * 3,
    "Land": ["CN", "US", "CN"] * 2,
    "专利类型": ["发明申请", "实用新型"] * 3,
    "Jahr": [2020, 2021] * 3,
    "Anmeldetag": [f"0{day}.02.2021" for day in range(1, 7)],
    "Kind": "AAAAAA",
    "Zitate": [0, 2, 2, 5, 0, 0],
    "是否有效": "是否是否否是",
    "是否PCT": "否否是是否是",
    "国民经济分类": ["C3841", "C3825"] * 3,
    "Quellen": ["004-833-779;;053-092-299", "004-833-779", ""] * 2,
    "Firma": ["甲科技有限公司", "乙大学"] * 3,
}
EXPORT = {"公开(公告)号": NUMBERS, "标题": TITLES, "IPC": ["H01M10/05"] * 6} | FACTS


def rows_of(columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def grid_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def save_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def labels(data, *columns, **options):
    return [record.labels and ";".join(record.labels) for record in read_records(data, *columns, **options)]


def as_trained(data, columns=DETECT):
    fields = tuple(filled_fields(list(read_records(data, columns))))
    return replace(columns_to_remember(data, columns, Columns()), fields=fields, own_labels=True)


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("Basic Patent Number;DWPI Title;;Standardized Assignee;", None),
        ("PN;TI;AB;AE;IP", "H01M-010/05; H01M-004/13"),
        (
            "Questel unique family ID (FAN);Title;Abstract;Current assignees;"
            "IPC - International classification",
            "H01M-010/05*\nH01M-004/13 [2010]",
        ),
        ("Publication Number;Title;Abstract;Applicants;I P C", "H01M 10/05; H01M 4/13"),
        ("Publication number;Title;;Applicant(s);International classification", "H01M10/05 \nH01M4/13"),
        ("公开（公告）号;标题 (中文);摘要 (中文);当前权利人;IPC", "H01M10/05; H01M4/13"),
        ("文献番号;発明の名称;要約;出願人/権利者;FI", "H01M10/05,101@A,H01M4/13@Z"),
        ("출원번호;발명의명칭;요약;출원인;IPC분류", "H01M 10/05(2010.01.01)|H01M 4/13(2010.01.01)"),
        ("pgpub_id;application_title;application_abstract;;", None),
        ("UT (Unique WOS ID);Article Title;Abstract;;", None),
        ("Publication Number;Title - DWPI;Abstract - DWPI;Assignee/Applicant;IPC - Current", "H01M001005"),
    ],
)
def test_the_headers_of_databases(header, code):
    cells = dict(
        zip(("id", "title", "abstract", "assignee", "codes"), ("P1", "t", "a", "o", code), strict=True)
    )
    names = dict(zip(cells, header.split(";"), strict=True))
    row = {name: cells[part] for part, name in names.items() if name}
    if "Publication Number" in row or "文献番号" in row:
        row = {"Application Number": "A1"} | row
    fields = {part: cells[part] for part in ("title", "assignee", "abstract") if names[part]}
    found = read_records([row], Columns(label_level="subclass"), labels="optional")
    (record,) = found
    assert (record.id, record.fields, record.labels) == ("P1", fields, code and ("H01M",))
    assert record.codes[:1] == (("H01M10/05",) if code else ())


def test_one_tag_alone_means_nothing_and_a_model_keeps_to_the_fields_that_it_learnt():
    assert read_input({"text": "t", "AB": "x", "PN": "7"}, 1, Columns()) == Record("1", {"text": "t"})
    row = {"Article Title": "t", "Abstract": "a"}
    assert read_input(row, 1, Columns(fields=("abstract",))).fields == {"abstract": "a"}
    assert read_input(row, 1, Columns(fields=("text",))).fields == {"title": "t", "abstract": "a"}


@pytest.mark.parametrize(
    ("file", "columns", "first"),
    [
        ("yes-no-columns.csv", ["我的分类"], ("1", ("电池",))),
        ("incopat.csv", ["技术分支"], ("CN100000000A", ("电池",))),
        ("levels.csv", ["一级分类", "二级分类"], ("1", ("能源##电池",))),
    ],
)
def test_the_users_labels_come_before_the_databases_columns(file, columns, first):
    found = survey(INPUTS / file)
    assert (found.label_columns, (found.records[0].id, found.records[0].labels)) == (columns, first)
    assert f"labels from {columns[-1]!r}" in found.notes[-1]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.permutations([*EXPORT, "own"]), st.sampled_from(["技术分支", "Bereich", "Column 9"]), st.booleans())
def test_own_labels_are_found_under_any_name_and_in_any_place(order, name, is_partial):
    own = [*LABELS[:2], "", "", *LABELS[4:]] if is_partial else LABELS
    columns = {name if each == "own" else each: EXPORT.get(each, own) for each in order}
    assert labels(rows_of(columns)) == [label or None for label in own]


def test_an_export_with_no_labels_of_its_own_gives_its_codes():
    assert labels(rows_of(EXPORT | {"我的分类": [""] * 6})) == ["H01M10/05"] * 6


@pytest.mark.parametrize(
    ("more", "rivals"),
    [
        ({"Bereich": LABELS, "Wirkung": ["轻", "快"] * 3}, "'Bereich' or 'Wirkung'"),
        ({"技术分支": LABELS, "功效标签": ["轻", "快"] * 3}, "'技术分支' or '功效标签'"),
        ({"Bereich": LABELS, "a": "101010", "b": "010101"}, "'Bereich' or 'a,b'"),
    ],
)
def test_two_columns_that_could_be_the_labels_are_named(more, rivals):
    rows = rows_of({"标题": TITLES} | more)
    with pytest.raises(DataError, match=f"{rivals} could be the label.*--label-col"):
        labels(rows)
    assert labels(rows, labels="named") == [None] * 6


def test_a_name_that_speaks_of_labels_settles_it():
    rows = rows_of(
        {"标题": TITLES, "Wirkung": ["轻", "快"] * 3, "行业分类": "甲乙丙" * 2, "人工分类": LABELS}
    )
    assert labels(rows) == LABELS


def test_beside_a_models_guesses_only_its_labels_count():
    sheet = {"标题": TITLES, "Team": "甲乙" * 3, "labelpair_labels": LABELS, "labelpair_correction": [""] * 6}
    assert labels(rows_of(sheet)) == [None] * 6
    assert labels(rows_of(sheet | {"Bereich": LABELS})) == LABELS


PATHS = ["能源##电池", "能源##电池", "能源##其他", "医疗##器械", "医疗##其他", "医疗"]
LOWER = ["电池", "电池", "其他", "器械", "其他", ""]


@pytest.mark.parametrize("upper", [["能源"] * 3 + ["医疗"] * 3, ["能源", "", "", "医疗", "", "医疗"]])
@pytest.mark.parametrize(
    "names",
    [
        ("一级分类", "二级分类"),
        ("一级分支", "2级分支"),
        ("技术分支1", "技术分支2"),
        ("Level 1", "Level 2"),
        ("L1", "L2"),
        ("大类", "小类"),
        ("Branch", "Sub-branch"),
    ],
)
def test_levels_give_one_path(names, upper):
    rows = rows_of(
        EXPORT | {names[1]: LOWER, names[0]: upper, "IPC大类": ["H01"] * 6, "IPC小类": ["H01M"] * 6}
    )
    assert labels(rows) == labels(rows, Columns(label=",".join(names))) == PATHS


def test_a_databases_levels_give_way_to_the_users_column():
    levels = {"应用领域一级": "甲乙" * 3, "应用领域二级": "丙丁" * 3}
    levels |= {"技术功效1级": "甲乙" * 3, "技术功效2级": "丙丁" * 3}
    assert labels(rows_of(EXPORT | levels | {"技术分支": LABELS})) == LABELS
    with pytest.raises(DataError, match="'应用领域一级,应用领域二级' or 'Bereich'"):
        labels(rows_of(EXPORT | levels | {"Bereich": LABELS}))


def test_numbers_that_someone_typed_into_an_export_are_labels():
    assert labels(rows_of(EXPORT | {"组": [3, 3, "", 7, 7, 3]})) == ["3", "3", None, "7", "7", "3"]


def test_unlabelled_rows_may_start_a_sheet_with_no_header(tmp_path):
    rows = [["My patents"], [], [TITLES[0]], *([title, "content"] for title in TITLES[1:4]), [TITLES[4], "b"]]
    assert labels(save(tmp_path / "a.xlsx", data=rows)) == [None, "content", "content", "content", "b"]


def test_a_blank_parent_is_not_taken_from_an_unrelated_row():
    upper, lower = ["能源", "能源", "医疗", "", "", ""], ["电池", "光伏;电池", "器械", "电池", "风机", ""]
    found = labels(rows_of({"标题": TITLES, "一级": upper, "二级": lower}))
    assert found == ["能源##电池", "能源##光伏;能源##电池", "医疗##器械", "能源##电池", "风机", None]


UNKNOWN = {"Nr.": range(1, 7), "Akte": NUMBERS, "Kurz": TITLES, "Inhalt": ABSTRACTS, "Bereich": LABELS}


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.permutations([*UNKNOWN, "Land", "Jahr", "Anmeldetag", "Firma"]))
def test_unknown_columns_are_chosen_by_content_and_the_next_file_reads_alike(order):
    rows = rows_of({name: (UNKNOWN | FACTS)[name] for name in order})
    found = survey(rows)
    assert found.records[0] == Record(NUMBERS[0], {"Kurz": TITLES[0], "Inhalt": ABSTRACTS[0]}, ("电池",))
    assert list(found.fields) == ["Kurz", "Inhalt"]
    assert "by content" in found.notes[0]
    assert "labels from 'Bereich'" in found.notes[1]
    model, row = as_trained(rows), {"Mehr": ABSTRACTS[1] * 3} | rows[0]
    assert list(read_records([row], trained_on=model)) == found.records[:1]
    del row["Bereich"]
    assert read_input(row, 1, model) == Record(NUMBERS[0], found.records[0].fields)


@pytest.mark.parametrize("name", ["technology", "Bereich"])
def test_a_list_of_tags_has_no_text(name):
    with pytest.raises(DataError, match="no text column"):
        labels(rows_of({"id": NUMBERS, name: ["电机与电驱动", "地面保障设备"] * 3}))


def test_a_model_of_titles_and_abstracts_gets_them_from_unknown_columns():
    model = Columns(fields=("title", "abstract"))
    assert survey(rows_of(UNKNOWN), trained_on=model).fields == {"title": ["Kurz"], "abstract": ["Inhalt"]}


def test_lists_of_labels_are_no_text_and_comments_are_where_nothing_else_is():
    pool = ["rain on the roof", "sun in the yard", "wind at the door"]
    lists = [pool[:1], pool[1:], pool, pool[::2], pool[:2], pool[2:]] * 2
    found = survey(rows_of({"Comments": ABSTRACTS * 2, "Arten": lists}))
    assert (found.text_columns, found.label_columns) == (["Comments"], ["Arten"])


def test_a_databases_column_under_a_known_name_gives_way():
    assert labels(rows_of(EXPORT | {"类别": ["发明", "实用新型"] * 3, "技术分支": LABELS})) == LABELS
    with pytest.raises(DataError, match="'行业分类' or 'Bereich'"):
        labels(rows_of(EXPORT | {"行业分类": "甲乙" * 3, "Bereich": LABELS}))


def test_a_request_with_unknown_keys_is_not_read_by_content():
    assert read_input({"Inhalt": ABSTRACTS[0]}, 1, Columns()) is None
    assert read_input({"Akte": NUMBERS[0], "title": "t", "Inhalt": ABSTRACTS[0]}, 1, Columns()) == Record(
        "1", {"title": "t"}
    )


def test_an_abstract_under_an_unknown_name_joins_a_known_title_but_notes_do_not():
    rows = rows_of({"标题": TITLES, "备注": ABSTRACTS, "方案": ABSTRACTS, "分类": LABELS})
    assert survey(rows).text_columns == ["标题", "方案"]
    assert survey(rows, trained_on=Columns(fields=("title",))).text_columns == ["标题"]


@pytest.mark.parametrize("name", ["序号", "No.", "Nr"])
def test_a_running_number_is_no_id(name):
    assert survey(rows_of({name: range(1, 7), "标题": TITLES})).id_column is None
    assert survey(rows_of({"编号": range(1, 7), "公开号": NUMBERS, "标题": TITLES})).id_column == "公开号"


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2), (2, 1)])
def test_a_sheet_with_no_header_is_read_whole(tmp_path, order):
    rows = [[cells[place] for place in order] for cells in zip(NUMBERS, TITLES, LABELS, strict=True)]
    path = save(tmp_path / "a.xlsx", data=rows)
    found = list(readings(path))
    assert [(each.record.fields["text"], *each.record.labels) for each in found] == list(
        zip(TITLES, LABELS, strict=True)
    )
    assert (found[0].row.line, found[0].row.header_line) == (1, 0)
    following = save(tmp_path / "b.xlsx", data=[[title] for title in TITLES])
    assert [
        each.text for each in read_records(following, labels="ignore", trained_on=as_trained(path))
    ] == TITLES


def test_the_sheet_with_the_prose_is_read_where_no_header_is_known(tmp_path):
    legend = [["分类", "含义"], ["电池", "各种电池及其材料"], ["光伏", "太阳能"]]
    data = [["Exported", "today"], *grid_of(UNKNOWN)]
    assert labels(save(tmp_path / "a.xlsx", notes=[["Read me"]], legend=legend, data=data)) == LABELS


def test_columns_are_named_by_number(tmp_path):
    grid = [
        ["", "k", "words", "2", "a", "b", "c"],
        ["", "x", "t", "g", 1, 0, 1],
        ["", "y", "u", "h", 0, 1, 0],
    ]
    for path in (save_csv(tmp_path / "a.csv", grid), save(tmp_path / "a.xlsx", data=grid)):
        columns = Columns(("title=3",), "5..6,7", id="k", group="2")
        assert next(read_records(path, columns)) == Record("x", {"title": "t"}, ("a", "c"), "g")
        assert next(read_records(path, Columns((3,), 4, id=5))) == Record("1", {"words": "t"}, ("g",))
        assert as_trained(path, columns).text == ("title=words",)
        assert as_trained(path, columns).label == "a,b,c"
        with pytest.raises(DataError, match="no column '8'"):
            labels(path, Columns(("3",), "8"))


def ticked(heading_rows, yes="√", no=""):
    marks = [[yes if place == number % 4 else no for place in range(4)] for number in range(6)]
    flags = [["是", "否"], ["否", "是"], ["是", "是"]] * 2
    return [
        *heading_rows,
        *([*cells[:2], *cells[2], *cells[3]] for cells in zip(NUMBERS, TITLES, marks, flags, strict=True)),
    ]


def merging(*ranges):
    def merge(book):
        for area, text in ranges:
            book.worksheets()[0].merge_range(area, text)

    return merge


@pytest.mark.parametrize("marks", [("√", ""), (1, 0), ("是", "否")])
@pytest.mark.parametrize("form", ["merged", "unmerged", "csv"])
def test_ticks_under_headings(tmp_path, marks, form):
    header = [
        ["专利标引表", *[""] * 7],
        ["公开号", "标题", "技术分支", "", "", "", "是否核心", "已核对"],
        ["", "", "能源", "", "医疗", "", "", ""],
        ["", "", "电池", "其他", "器械", "其他", "", ""],
    ]
    ranges = [("A1:H1", "专利标引表"), ("A2:A4", "公开号"), ("B2:B4", "标题"), ("C2:F2", "技术分支")]
    ranges += [("C3:D3", "能源"), ("E3:F3", "医疗"), ("G2:G4", "是否核心"), ("H2:H4", "已核对")]
    grid = ticked(header, *marks)
    if form == "csv":
        path = save_csv(tmp_path / "a.csv", grid)
    else:
        path = save(tmp_path / "a.xlsx", merging(*ranges[: 8 * (form == "merged")]), data=grid)
    assert labels(path) == (["能源##电池", "能源##其他", "医疗##器械", "医疗##其他"] * 2)[:6]
    first = next(readings(path, labels="ignore"))
    assert list(first.row.cells)[2:4] == ["电池", "能源##其他"]
    assert (first.record.id, first.row.line, getattr(first.row, "header_line", 4)) == (NUMBERS[0], 5, 4)


def test_a_column_that_is_filled_from_the_second_row_does_not_end_the_header(tmp_path):
    header = [
        ["公开号", "标题", "技术分支", "", "", "", "是否核心", "已核对"],
        ["", "", *"甲乙丙丁", "是", ""],
    ]
    for path in (
        save_csv(tmp_path / "a.csv", ticked(header)),
        save(tmp_path / "a.xlsx", data=ticked(header)),
    ):
        assert labels(path) == list("甲乙丙丁甲乙")


@pytest.mark.parametrize("form", ["merged", "csv"])
def test_headings_above_a_whole_row_of_names(tmp_path, form):
    header = [
        ["著录项", "", "技术分支", "", "", "", "法律信息", ""],
        ["公开号", "标题", *"甲乙丙丁", "维持", "海外"],
    ]
    ranges = [("A1:B1", "著录项"), ("C1:F1", "技术分支"), ("G1:H1", "法律信息")]
    if form == "csv":
        path = save_csv(tmp_path / "a.csv", ticked(header))
    else:
        path = save(tmp_path / "a.xlsx", merging(*ranges), data=ticked(header, "是", "否"))
    assert labels(path) == list("甲乙丙丁甲乙")
    assert "but not '维持', '海外'" in survey(path).notes[-1]
