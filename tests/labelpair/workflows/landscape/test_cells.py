"""Dates, applicants and offices, as exports and spreadsheets write them."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from labelpair.workflows.landscape.applicants import split_applicants, usual_names
from labelpair.workflows.landscape.dates import read_months
from labelpair.workflows.landscape.offices import office_name, offices_in, offices_of_numbers

FORMS = [
    "{0:%Y-%m-%d}",
    "{0:%Y-%m-%d} 00:00:00",
    "{0:%Y-%m-%d}T08:15:00.000+0800",
    "{0.year}.{0.month}.{0.day}",
    "{0.year}/{0.month}/{0.day}",
    "{0:%Y%m%d}",
    "{0:%Y%m}",
    "{0.year}年{0.month}月{0.day}日",
    "{0:%d %B %Y}",
    "{0:%b} {0.day}, {0.year}",
    "{0:%d-%b-%y}",
    "{0:%B %Y}",
    "{0:%m/%Y}",
    "{1}",
    "{1}.5",
]


def days():
    chance = random.Random(0)
    return [date(1980, 1, 1) + timedelta(chance.randrange(16_000)) for _ in range(200)]


def written(form, day):
    return form.format(day, (day - date(1899, 12, 30)).days)


@pytest.mark.parametrize("form", FORMS)
def test_a_date_gives_its_year_and_month(form):
    expected = {written(form, day): (day.year, day.month) for day in days()}
    assert read_months(expected) == expected


@pytest.mark.parametrize(
    "form",
    ["{0:%d/%m/%Y}", "{0:%m/%d/%Y} 10:30", "{0:%d.%m.%Y}", "{0.month}/{0.day}/{0:%y}", "{0:%Y}", "{0:%Y}年"],
)
def test_where_the_month_is_open_the_year_is_right_and_the_month_never_late(form):
    months = read_months(written(form, day) for day in days())
    for day in days():
        assert months[written(form, day)].year == day.year and months[written(form, day)].month <= day.month


def test_the_earliest_of_several_dates_counts():
    cells = [
        "2021-03-04;;2019-07-01",
        "US 61/123,456 2019-07-01\nCN202010000000.1 20200304",
        "２０１９．７．１",
    ]
    assert set(read_months(cells).values()) == {(2019, 7)}


@pytest.mark.parametrize(
    "cell", ["soon", "21/12/17", "0", "3021-01-01", "2021-13-01", "99999", "CN2021", "12"]
)
def test_what_is_no_date_or_may_be_in_two_years_is_not_guessed(cell):
    assert read_months([cell]) == {cell: None}


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("甲公司 | 乙大学；丙研究院、丁厂", ["甲公司", "乙大学", "丙研究院", "丁厂"]),
        ("甲(北京)公司, 乙大学", ["甲(北京)公司", "乙大学"]),
        ("ALPHA INC;;BETA UNIV", ["ALPHA INC", "BETA UNIV"]),
        ("ALPHA CO [US]\nBETA  AG [DE]", ["ALPHA CO", "BETA AG"]),
        ("ALPHA CO (ALPH-C); BETA (BETA-Non-standard)", ["ALPHA CO", "BETA"]),
        ("Alpha Co., Ltd.", ["Alpha Co., Ltd."]),
        ("Alpha Co., Ltd., Beta, Inc.", ["Alpha Co., Ltd.", "Beta, Inc."]),
        ("Alpha Inc., A.B. Works", ["Alpha Inc.", "A.B. Works"]),
        ("University of Alpha, Beta Campus", ["University of Alpha, Beta Campus"]),
        ("- ; null", []),
    ],
)
def test_applicants_are_split(cell, names):
    assert split_applicants(cell, at_commas=False) == names


def test_where_an_export_joins_names_with_commas_a_legal_form_stays_with_its_name():
    assert split_applicants("Alpha Works, Beta, Llc", at_commas=True) == ["Alpha Works", "Beta, Llc"]


def test_spellings_of_one_name_take_the_commonest():
    counts = {
        "Alpha, Inc.": 3,
        "ALPHA INC": 1,
        "Ａｌｐｈａ Inc": 2,
        "甲（北京）电机": 1,
        "甲(北京)電機": 2,
        "Alpha AG": 1,
    }
    assert Counter(usual_names(Counter(counts)).values()) == {
        "Alpha, Inc.": 3,
        "甲(北京)電機": 2,
        "Alpha AG": 1,
    }


def test_an_office_is_known_by_its_code_its_names_and_its_numbers():
    assert offices_in("中国;;us | European Patent Office; Atlantis") == ["CN", "US", "EP", "Atlantis"]
    numbers = "CN109808866B; US-2019198156-A1; US 9833479 B2; JPWO2023105551A1; ZL201910000000.1; EX001; 17"
    assert offices_of_numbers(numbers) == ["CN", "US", "US", "JP", "CN"]
    assert [office_name("KR", "zh"), office_name("KR", "en")] == ["韩国", "South Korea"]
