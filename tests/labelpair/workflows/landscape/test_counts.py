import csv
import json
import shutil
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import labelpair
from labelpair import DataError, SettingsError
from tests.landscapes import families_in, random_export

RELEASED = Path(__file__).parents[3] / "released"
pytestmark = pytest.mark.filterwarnings("ignore:There is no chart")


def sizes(counts):
    return {name: each["families"] for name, each in counts["technologies"].items()}


def some(counts):
    return {key: count for key, count in counts.items() if count}


def dated(*dates, column="申请日", **cells):
    return [
        {"标题": f"专利{number}", "分类": "电池", column: each, **cells} for number, each in enumerate(dates)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_count_is_that_of_the_true_families(seed):
    rows, truths = random_export(seed)
    counts = labelpair.landscape(rows, effect_col="Gains")
    assert sizes(counts).keys() == {name for each in truths for name in each["technologies"]}
    assert counts["rows"] == len(rows)
    assert counts["rows_by_status"]["none_fits"] == sum(row["label"] == "(none fits)" for row in rows)
    for name, own in [(None, counts["total"]), *counts["technologies"].items()]:
        assert own["families"] == len(families_in(truths, name))
        for by, columns in {"year": 5, "applicant": 5, "office": 3, "effect": 3}.items():
            cells = own[f"by_{by}"]
            assert len(cells) == columns
            assert cells == {value: len(families_in(truths, name, by, value)) for value in cells}
    assert labelpair.landscape(pd.DataFrame(rows[::-1]), effect_col="Gains") == counts


def test_without_a_family_column_copies_and_an_application_s_publications_are_one():
    rows = [
        ("CN100000001A", "1", "一种电池", "隔膜涂有陶瓷。"),
        ("US2020000001A1", "2", "一种电池", "隔膜涂有陶瓷"),
        ("JP2020000002A", "3", "电池", "外壳有散热片。"),
        ("JP7000002B2", "3", "蓄电池", "壳体设散热片。"),
        ("JP7000003B2", "4", "电池", "极耳加宽。"),
    ]
    names = "公开号", "申请号", "标题", "摘要"
    counts = labelpair.landscape([dict(zip(names, row, strict=True), 分类="电池") for row in rows])
    assert counts["families"] == 3
    assert counts["total"]["by_office"] == {"日本": 2, "中国": 1, "美国": 1}


def test_an_export_s_own_families_are_not_merged_for_their_text():
    rows = [
        {"title": "A cell", "abstract": "It is flat.", "family id": n, "label": "cells"} for n in (71, 71, 72)
    ]
    assert labelpair.landscape(rows)["families"] == 2


@pytest.mark.parametrize("cells", [{}, {"申请人": "甲公司"}])
def test_rows_with_no_text_are_not_copies_of_each_other(cells):
    rows = [{"年份": 2015, "我的分类": "电池正极材料及其制备方法", **cells} for _ in range(4)]
    assert labelpair.landscape(rows, label_col="我的分类")["families"] == 4


def test_a_family_has_the_labels_of_its_most_trusted_member():
    members = [
        (1, 2010, "a", "no", ""), (1, 2011, "a", "yes", "b"),
        (2, 2010, "a", "yes", ""), (2, 2011, "c", "no", ""),
        (3, 2011, "a", "no", ""), (3, 2010, "d", "no", ""),
        (4, 2010, "a", "no", ""), (4, 2011, "a", "no", "(none fits)"),
        (5, 2010, "", "yes", ""), (5, 2011, "e", "yes", ""),
        (6, 2010, "", "yes", ""), (7, 2010, "", "", ""),
    ]  # fmt: skip
    names = "family id", "year", "labelpair_labels", "labelpair_review", "labelpair_correction"
    counts = labelpair.landscape([dict(zip(names, row, strict=True), title="t") for row in members])
    assert sizes(counts) == {"b": 1, "c": 1, "d": 1, "e": 1}
    assert counts["total"]["by_year"] == {"2010": 4}
    shared = {"tagged": 1, "none_fits": 1, "untagged": 1}
    assert some(counts["rows_by_status"]) == shared | {"predicted": 5, "review": 2, "unanswered": 2}
    assert some(counts["families_by_status"]) == shared | {"predicted": 2, "review": 1, "unanswered": 1}


def test_a_released_sheet_counts_corrections_then_tags_then_answers():
    sheet = pd.read_excel(RELEASED / "tagged.xlsx", engine="openpyxl")
    typed = sheet.labelpair_correction.mask(sheet.labelpair_correction == "(ok)", sheet.labelpair_labels)
    final = typed.fillna(sheet["分类"].replace("光伏", "太阳能")).fillna(sheet.labelpair_labels)
    with pytest.warns(match="The tag '光伏' counts as '太阳能'"):
        counts = sizes(labelpair.landscape(RELEASED / "tagged.xlsx"))
    assert (final != sheet.labelpair_labels).any()
    assert {name.split(" > ")[-1]: n for name, n in counts.items() if " > " in name} == dict(
        final.value_counts()
    )


@pytest.mark.slow
def test_every_format_of_a_tagged_sheet_gives_the_same_counts(m, run):
    found = []
    for suffix in ("xlsx", "csv", "tsv", "jsonl", "parquet"):
        run(f"predict m export.csv --keep-columns -o tagged.{suffix}")
        found.append(json.loads(run(f"landscape tagged.{suffix} -o landscape.html --json").out))
    assert all(each == found[0] for each in found)
    with Path("export.csv").open(encoding="utf-8-sig") as file:
        tags = [row["分类"] for row in csv.DictReader(file)]
    assert found[0]["rows_by_status"]["tagged"] == sum(map(bool, tags))
    assert sizes(found[0])["能源 > 电池"] >= tags.count("电池") > 0


@pytest.mark.parametrize("column", ["labelpair_correction", "labelpair_final", "分类"])
def test_what_is_typed_after_the_run_wins(m, run, column):
    run("predict m export.csv --keep-columns -o tagged.xlsx")
    before, book = sizes(labelpair.landscape("tagged.xlsx")), openpyxl.load_workbook("tagged.xlsx")
    names, *rows = book.active.rows
    rows = [{name.value: cell for name, cell in zip(names, row, strict=True)} for row in rows]
    row = next(row for row in rows if not row["分类"].value and row["labelpair_labels"].value == "电池")
    row[column].value = "手术器械"
    book.save("tagged.xlsx")
    changes = {
        name: count - before[name] for name, count in sizes(labelpair.landscape("tagged.xlsx")).items()
    }
    assert some(changes) == {"能源": -1, "能源 > 电池": -1, "医疗": 1, "医疗 > 手术器械": 1}


def test_a_tag_with_a_label_s_former_name_counts_under_the_present_one(m, run):
    run("labels rename m 光伏 太阳能")
    run("predict m export.csv --keep-columns -o tagged.csv")
    counts = sizes(labelpair.landscape("tagged.csv"))
    assert counts["能源 > 太阳能"] >= 8 and not any("光伏" in name for name in counts)


def test_a_second_facet_makes_the_matrix_and_a_model_without_tags_is_unchecked(inputs, run):
    Path("techs.csv").write_text(
        "id,name,parent,keywords\n1,能源,,\n11,电池,1,电池\n12,光伏,1,光伏\n", encoding="utf-8"
    )
    Path("effects.csv").write_text("id,keywords\n减重,重量\n降本,成本\n", encoding="utf-8")
    Path("new.csv").write_text(
        "标题\n重量小的电池\n成本低的电池\n成本低的光伏板\n电池的成本\n", encoding="utf-8"
    )
    run("train --labels techs.csv -o techs --preset fast")
    run("train --labels effects.csv -o effects --preset fast")
    run("predict effects new.csv --keep-columns --prefix 功效 -o one.csv")
    run("predict techs one.csv --keep-columns --prefix 技术 -o two.csv")
    counts = labelpair.landscape("two.csv")
    assert {name: each["by_effect"] for name, each in counts["technologies"].items()} == {
        "能源": {"降本": 3, "减重": 1},
        "能源 > 电池": {"降本": 2, "减重": 1},
        "能源 > 光伏": {"降本": 1, "减重": 0},
    }
    assert some(counts["rows_by_status"]) == {"unchecked": 4}
    assert sizes(labelpair.landscape("two.csv", prefix="功效")) == {"降本": 3, "减重": 1}


def test_level_columns_and_a_label_table_give_the_headings():
    levels = [("能源", "电池"), ("能源", "电池"), ("能源", ""), ("医疗", "其他"), ("能源", "其他"), ("", "")]
    rows = [{"标题": f"专利{n}", "一级": top, "二级": low} for n, (top, low) in enumerate(levels)]
    counts = labelpair.landscape(rows, label_col="一级,二级")
    assert list(sizes(counts).items()) == [
        ("能源", 4), ("能源 > 电池", 2), ("能源 > 其他", 1), ("能源 > (not subdivided)", 1),
        ("医疗", 1), ("医疗 > 其他", 1),
    ]  # fmt: skip
    assert counts["rows_by_status"]["untagged"] == 1
    table = [{"id": "E", "name": "能源"}, {"id": "E1", "name": "电池", "parent": "E"}]
    assert sizes(labelpair.landscape(dated(2015), labels=table)) == {"能源": 1, "能源 > 电池": 1}


def test_the_filing_date_comes_before_the_publication_date_unless_one_is_named():
    rows = dated(date(2015, 3, 4), "2017.1.2", 公开日="2019-01-01")
    assert labelpair.landscape(rows)["total"]["by_year"] == {"2015": 1, "2016": 0, "2017": 1}
    assert labelpair.landscape(rows, year_col="公开日")["total"]["by_year"] == {"2019": 2}


def test_early_years_share_a_column():
    years = labelpair.landscape(dated(1950, 2001, 2002, 2020))["total"]["by_year"]
    assert len(years) == 20 and some(years) == {"≤2001": 2, "2002": 1, "2020": 1}


@pytest.mark.parametrize(
    ("published", "incomplete"), [("2023-05-30", [2021, 2022]), ("2023-07-01", [2022]), ("2024-07-01", [])]
)
def test_the_18_months_before_the_last_publication_are_incomplete(published, incomplete):
    assert labelpair.landscape(dated(2020, 2022, 公开日=published))["incomplete_years"] == incomplete


def test_without_publication_dates_the_18_months_end_today():
    year = date.today().year
    assert labelpair.landscape(dated(year - 5, year - 3))["incomplete_years"] == []
    assert labelpair.landscape(dated(year - 1))["incomplete_years"] == [year - 1]
    assert labelpair.landscape(dated("2019-01-01", "2020-05-01", column="公开日"))["incomplete_years"] == [
        2020
    ]


def test_missing_columns_and_unreadable_cells_are_told_and_the_rest_is_drawn(cli, write_rows, tmp_path):
    page = tmp_path / "out.html"
    outcome = cli(
        "landscape", write_rows(dated("2015-01-01", "去年", "-", 受理局="CN")), "-o", page, "--json"
    )
    assert "no chart by applicant" in outcome.err and "--applicant-col" in outcome.err
    assert "1 of the cells in '申请日', first '去年' in row 2" in outcome.err
    assert json.loads(outcome.out)["total"] == {
        "families": 3,
        "by_year": {"2015": 1},
        "by_office": {"中国": 3},
    }
    assert "另有 2 项缺少年份" in page.read_text(encoding="utf-8")
    outcome = cli("landscape", write_rows(dated("甲", column="公司")), "-o", page, "--applicant-col", "公司")
    assert outcome.status == 0 and "--year-col" in outcome.err and "--applicant-col" not in outcome.err


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        ([{"title": "a"}], {}, DataError, "has no labels.*--keep-columns.*--label-col"),
        ([{"title": "a", "label": "(none fits)"}], {}, DataError, "no row has a label"),
        (["a text"], {}, DataError, "needs rows with columns"),
        (dated(2015), {"year_col": "日子"}, DataError, "no column '日子'.*--year-col"),
        (dated(2015), {"effect_col": "功效"}, DataError, "no column '功效'.*--effect-col"),
        ([{"title": "a", "label": f"x{n}"} for n in range(501)], {}, DataError, "501 labels.*limit of 500"),
        (dated(2015), {"output": "a.pdf"}, SettingsError, r"\.html or \.xlsx"),
        (dated(2015), {"top": 31}, SettingsError, "from 1 to 30"),
        (dated(2015), {"language": "fr"}, SettingsError, "zh, en"),
    ],
)
def test_bad_input_is_refused_with_its_cause(rows, options, error, message):
    with pytest.raises(error, match=message):
        labelpair.landscape(rows, **options)


def test_rows_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("labelpair.workflows.landscape.making.MAX_ROWS", 2)
    with pytest.raises(DataError, match="over 2 rows"):
        labelpair.landscape(dated(2015, 2016, 2017))


def test_a_landscape_replaces_its_own_output_and_no_one_s_work(inputs, run, refused):
    shutil.copy(RELEASED / "tagged.xlsx", "tagged.xlsx")
    for name in ("out.xlsx", "out.html"):
        run(f"landscape tagged.xlsx -o {name}")
        run(f"landscape export.csv -o {name}")
    assert "also an input" in refused("landscape tagged.xlsx -o tagged.xlsx")
    assert "correction" in refused("landscape export.csv -o tagged.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["H1"] = "my remark"
    book.save("out.xlsx")
    assert "changed since" in refused("landscape export.csv -o out.xlsx")
