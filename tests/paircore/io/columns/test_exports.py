"""Made-up patents in the layouts of the databases' exports."""

import csv
import datetime
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paircore.errors import DataError
from paircore.io.columns.options import Columns
from paircore.io.read.records import read_input, read_records
from paircore.io.read.survey import survey
from paircore.io.rows import unique_names
from paircore.languages import language_of
from paircore.records import Record
from tests.paircore.sheets import read_with_rows, save

PATSNAP = [
    {
        "序号": 1,
        "公开(公告)号": "CN1A",
        "[标]原始申请(专利权)人": "旧伞厂",
        "[标]当前申请(专利权)人": "新伞厂",
        "当前申请(专利权)人数量": 1,
        "标题(译)(English)": "An umbrella",
        "标题(译)(简体中文)": "一种伞",
        "摘要(译)(English)": "It folds.",
        "摘要(译)(简体中文)": "可折叠。",
        "IPC分类号": "A45B19/00 | A45B25/02 | F21V33/00",
        "IPC主分类号": "A45B19/00",
    }
]
PATSNAP.append(
    dict.fromkeys(PATSNAP[0], "-")
    | {"公开(公告)号": "CN2A", "[标]原始申请(专利权)人": "扇厂", "标题(译)(简体中文)": "一种扇"}
    | {"摘要(译)(English)": "It turns."}
)

CODES = ("A45B19/00", "F21V33/00")


def table(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def test_patsnap(tmp_path):
    found = survey(save(tmp_path / "a.XLSX", sheet1=table(PATSNAP)))
    assert found.records == [
        Record(
            "CN1A",
            {"title": "一种伞", "assignee": "新伞厂", "abstract": "可折叠。"},
            ("A45B19/00",),
            None,
            ("A45B19/00", "A45B25/02", "F21V33/00"),
        ),
        Record("CN2A", {"title": "一种扇", "assignee": "扇厂", "abstract": ""}),
    ]
    assert (found.rows, found.id_column, found.label_column) == (2, "公开(公告)号", "IPC主分类号")
    assert found.text_columns == ["标题(译)(简体中文)", "[标]当前申请(专利权)人", "摘要(译)(简体中文)"]
    assert "title from '标题(译)(简体中文)'" in found.notes[0]
    assert "Passed over '标题(译)(English)'" in found.notes[0]
    assert "--label-level" in found.warnings[0]


def test_espacenet(tmp_path):
    above = 'Search results\n"2 found for ""umbrella"""\nQuery language: en\nFilters:\nSort by: Title\n\n\n'
    (tmp_path / "a.csv").write_text(
        above + '"No";"Title";"Applicants";"Publication number";"Earliest priority";"IPC";"CPC";\n'
        '"1";"UMBRELLA";"RAIN CO [GB] \r\nSUN CO [GB]";"GB1A";"2020-01-02";"A45B19/00 \r\nF21V33/00";"";\n'
    )
    fields = {"title": "UMBRELLA", "assignee": "RAIN CO [GB] \nSUN CO [GB]"}
    assert list(read_records(tmp_path / "a.csv")) == [Record("GB1A", fields, CODES, codes=CODES)]


def test_cnipr(tmp_path):
    header = ["申请号", "公开（公告）号", "名称", "主分类号", "分类号", "申请（专利权）人", "摘要"]
    row = ["CN20.1", "CN1A", "伞", "A45B19/00(2006.01)I", "A45B19/00;F21V33/00", "伞厂", "可折叠。"]
    path = save(tmp_path / "a.xls", data=[header, row])
    assert list(read_records(path, Columns(label_level="subclass"))) == [
        Record("CN1A", {"title": "伞", "assignee": "伞厂", "abstract": "可折叠。"}, ("A45B",), codes=CODES)
    ]


def test_lens():
    row = {"#": 1, "Display Key": "US 1 B2", "Application Number": "US 7 A", "Title": "Umbrella"}
    row |= {"Applicants": "RAIN CO", "Owners": "SUN CO (2017-01-05)", "Has Full Text": "yes"}
    row |= {"CPC Classifications": "Y02E10/50", "IPCR Classifications": "A45B19/00;;F21V33/00"}
    assert list(read_records([row])) == [
        Record("US 1 B2", {"title": "Umbrella", "assignee": "RAIN CO"}, CODES, codes=(*CODES, "Y02E10/50"))
    ]


@pytest.mark.parametrize(
    ("ids", "taken"),
    [
        ({"公开号": "p", "申请号": "a"}, "a"),
        ({"公告号": "g", "公开号": "p"}, "p"),
        ({"申请号": "a", "id": "i", "Display Key": "p"}, "i"),
        ({"id": "", "申请号": "a"}, "a"),
    ],
)
def test_the_users_own_id_comes_first_and_outside_an_export_the_application_number(ids, taken):
    assert next(read_records([ids | {"title": "伞"}], labels="ignore")).id == taken


@pytest.mark.parametrize(
    ("row", "language", "title"),
    [
        (PATSNAP[0], "en", "An umbrella"),
        (PATSNAP[0], "zh", "一种伞"),
        (PATSNAP[0], "other", "An umbrella"),
        ({"标题": "An umbrella", "标题(译)(简体中文)": "一种伞"}, None, "An umbrella"),
        ({"标题": "An umbrella", "标题(译)(简体中文)": "一种伞"}, "zh", "一种伞"),
        ({"标题": "一种雨伞", "标题(译)(简体中文)": "一种伞"}, "zh", "一种雨伞"),
        ({"标题": "一种伞", "标题 (翻译)": "An umbrella"}, "en", "An umbrella"),
        ({"标题": "An umbrella", "title": "一种伞"}, "zh", "一种伞"),
        ({"title": "一种伞", "title_en": ""}, "en", "一种伞"),
    ],
)
def test_the_models_language_chooses_among_translations(row, language, title):
    model = Columns(language=language)
    assert next(read_records([row], labels="ignore", trained_on=model)).title == title
    assert read_input(row, 1, model).title == title


def test_a_choice_holds_for_the_whole_file_and_the_original_fills_a_blank():
    rows = [{"title": "An umbrella", "title_zh": "一种伞"}] * 1000 + [{"title": "一种扇", "title_zh": ""}]
    rows += [{"title": "一种扇", "title_zh": "一种风扇"}] * 1500
    titles = [each.title for each in read_records(rows, Columns(language="zh"), labels="ignore")]
    assert titles == ["一种伞"] * 1000 + ["一种扇"] + ["一种风扇"] * 1500


def test_a_model_that_knows_a_column_by_its_own_name_keeps_that_field():
    column = "标题(译)(English)"
    for learnt in (column, "title"):
        model = Columns((column,), fields=(learnt,))
        assert next(read_records(PATSNAP, trained_on=model)).fields == {learnt: "An umbrella"}


def test_a_dash_is_a_text_and_a_label_outside_patents():
    assert list(read_records([{"text": "-", "label": "-"}])) == [Record("1", {"text": "-"}, ("-",))]
    rows = [row | {"label": label} for row, label in zip(PATSNAP, "+-", strict=True)]
    assert [record.labels for record in read_records(rows)] == [("+",), ("-",)]


def test_a_plain_file_needs_no_note_and_doubtful_labels_do_not_stop_a_survey():
    found = survey([{"id": 1, "text": "a", "label": "x"}])
    assert (found.notes, found.warnings, found.label_column) == ([], [], "label")
    found = survey([{"text": "a", "label": "x", "category": "y"}])
    assert (found.text_columns, found.label_column) == (["text"], None)
    assert "'label' or 'category'" in found.warnings[0]
    with pytest.raises(DataError, match="'text' or 'content'"):
        survey([{"text": "a", "content": "b"}])


def test_whole_rows_keep_every_column_and_cell(tmp_path):
    day = datetime.date(2024, 5, 6)
    rows = [[None, "note", "title", None, "note", "filed"], [None, "-", " 伞 ", 7, 1.5, day]]
    ((record, cells),) = read_with_rows(save(tmp_path / "a.xlsx", data=rows), labels="ignore")
    assert record.fields == {"title": "伞"}
    whole = [("note", "-"), ("title", " 伞 "), ("Column 4", 7), ("note (2)", 1.5), ("filed", day)]
    assert list(cells.items()) == whole

    (tmp_path / "a.csv").write_text(",title,'=sum,\n0,伞,'=1,\n1,扇,2,stray\n", encoding="utf-8")
    assert [cells for _, cells in read_with_rows(tmp_path / "a.csv", labels="ignore")] == [
        {"Column 1": "0", "title": "伞", "=sum": "=1"},
        {"Column 1": "1", "title": "扇", "=sum": "2", "Column 4": "stray"},
    ]


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.sampled_from(["", "a", "a (2)", "a (3)", "Column 1", "Column 2"]), max_size=8))
def test_every_column_gets_a_name_of_its_own_and_the_first_keeps_its_name(names):
    unique = unique_names(names)
    assert len(set(unique)) == len(names)
    assert all(unique[names.index(name)] == name for name in names if name)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.permutations(list(PATSNAP[0])), st.sampled_from(",;\t"), st.sampled_from(["utf-8-sig", "gb18030"]))
def test_an_export_reads_the_same_in_any_order_of_columns(tmp_path_factory, names, separator, encoding):
    content = io.StringIO()
    writer = csv.DictWriter(content, names, delimiter=separator)
    writer.writeheader()
    writer.writerows(PATSNAP)
    path = tmp_path_factory.mktemp("export") / "a.csv"
    path.write_bytes(content.getvalue().encode(encoding))
    assert list(read_records(path)) == list(read_records(PATSNAP))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("一种基于LED的伞", "zh"),
        ("Umbrella frame", "en"),
        ("折りたたみ傘の骨", "ja"),
        ("Складной зонт", "other"),
        ("Un parapluie pliant dont les baleines se replient sur le manche " * 2, "other"),
        ("12-3", None),
    ],
)
def test_language_of(text, language):
    assert language_of(text) == language
