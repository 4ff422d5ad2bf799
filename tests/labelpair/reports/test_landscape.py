"""The page and the workbook: each number leads to its patents, and users' text stays text."""

import re
import zipfile

import openpyxl
import pytest
from lxml import html

import labelpair
from tests.browsers import chromium
from tests.landscapes import families_in, random_export

ODD = [
    "</script><script>window.ran=1</script>",
    '<img src=x onerror="window.ran=1">',
    "=1+1",
    "{=SUM(1)}",
    "{0}",
]
LINKS = ["javascript:window.ran=1", "https://example.org/a?b=1", "external:a.xlsx", "file:///a", "=A1"]
pytestmark = pytest.mark.filterwarnings("ignore:.*no applicant can be told")


def odd_rows():
    return [
        {"id": text, "title": text, "applicant": text, "country": text + "x", "year": 2015, "url": link}
        | {"label": text, "effect": text}
        for text, link in zip(ODD, LINKS, strict=True)
    ]


def draw(rows, path, **options):
    labelpair.landscape(rows, path, **options)
    return path


@pytest.mark.parametrize("most_labels", [1, 2])
def test_each_number_in_the_workbook_links_to_just_its_families(tmp_path, most_labels):
    rows, truths = random_export(most_labels=most_labels)
    book = openpyxl.load_workbook(draw(rows, tmp_path / "a.xlsx", effect_col="Gains"))
    full_names = {name.split(" > ")[-1]: name for each in truths for name in each["technologies"]}
    for tab, by in {
        "Years": "year",
        "Applicants": "applicant",
        "Countries": "office",
        "Matrix": "effect",
    }.items():
        header, *body = [row for row in book[tab].rows if row[-1].value is not None]
        assert len(book[tab]._charts) == 1 and len(body) == 1 + len(full_names)
        for name, *cells in body:
            for column, cell in zip(header[1:], cells, strict=True):
                cut = () if column.value == "Families" else (by, column.value)
                expected = families_in(truths, full_names.get(name.value), *cut)
                assert (cell.value or 0) == len(expected)
                listed = book["Lists"][cell.hyperlink.location.partition("!")[2]] if expected else ()
                assert sorted(sorted(row[2].value.split("; ")) for row in listed) == sorted(
                    sorted(each["ids"]) for each in expected
                )
    assert book["Patents"].auto_filter.ref == f"A1:I{len(rows) + 1}"


def test_the_workbook_s_charts_hold_the_numbers_of_the_cells_that_they_refer_to(tmp_path):
    book = openpyxl.load_workbook(draw(random_export(most_labels=1)[0], tmp_path / "a.xlsx"))
    series = [(sheet, each) for sheet in book for chart in sheet._charts for each in chart.series]
    assert len(series) == 1 + 3 * 3
    for sheet, each in series:
        cells = sheet[each.val.numRef.f.partition("!")[2].replace("$", "")]
        assert [float(point.v) for point in each.val.numRef.numCache.pt] == [
            cell.value or 0 for row in cells for cell in row
        ]


def test_the_workbook_has_no_formula_and_links_only_to_the_web(tmp_path):
    path = draw(odd_rows(), tmp_path / "a.xlsx", effect_col="effect", label_sep="¶", title="=2+2")
    with zipfile.ZipFile(path) as archive:
        parts = b"".join(archive.read(name) for name in archive.namelist() if "worksheets" in name)
    assert not re.search(rb"<f[ >]", parts)
    assert re.findall(rb'Target="([^"]*)" TargetMode="External"', parts) == [LINKS[1].encode()]
    assert {row[2] for row in openpyxl.load_workbook(path)["Patents"].values} >= set(ODD[2:])


@pytest.mark.parametrize(
    ("label", "language", "heading"),
    [
        ("电池", None, "技术构成"),
        ("battery", None, "Families by"),
        ("电池", "en", "Families by"),
        ("A1", None, "技术构成"),
    ],
)
def test_the_language_is_that_of_the_labels_or_else_of_the_texts(tmp_path, label, language, heading):
    rows = [{"id": "CN1234A", "title": "一种电池", "applicant": "甲", "year": 2015, "label": label}]
    page = html.parse(draw(rows, tmp_path / "a.html", language=language))
    assert page.findtext(".//h2").startswith(heading)


def test_the_summary_says_what_awaits_review_and_names_no_leader_among_equals(tmp_path):
    answers = [("cells", "no"), ("cells", "yes"), ("motors", "no"), ("", "yes"), ("(none fits)", "no")]
    answers += [("fans", "no"), ("pumps", "no"), ("valves", "no")]
    rows = [
        {"id": f"CN123{n}A", "title": f"t{n}", "applicant": f"Firm {n}", "filing date": "2020-01-01"}
        | {"publication date": "2021-09-01", "labelpair_labels": label, "labelpair_review": review}
        for n, (label, review) in enumerate(answers)
    ]
    page = html.parse(draw(rows, tmp_path / "a.html")).getroot()
    summary = page.get_element_by_id("summary").text_content()
    assert "Largest technologies: cells (2)." in summary and "Leading applicants" not in summary
    assert "await review: 2 of 8" in summary and "no technology fits: 1" in summary
    assert "Incomplete from 2020" in page.get_element_by_id("year").text_content()
    assert not page.xpath("//*[@src or @href]")


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.mark.slow
def test_a_click_on_any_number_lists_just_its_families(browser, tmp_path):
    rows, truths = random_export(families=25)
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(draw(rows, tmp_path / "a.html", effect_col="Gains").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    clicks = page.evaluate("""() => [...document.querySelectorAll("main button")].map((button) => {
        button.click();
        const dialog = document.querySelector("dialog");
        const ids = [...dialog.querySelectorAll("li div")]
            .map((each) => [...each.children].map((id) => id.textContent));
        dialog.close();
        return [button.textContent, {...button.dataset}, dialog.querySelector("h2").firstChild.data, ids];
    })""")
    assert len(clicks) > 100
    for number, cell, heading, ids in clicks:
        assert len(ids) == int(number)
        if "path" in cell:
            name = heading.partition(" × ")[0].replace("All technologies", "")
            expected = families_in(truths, name, cell.get("by"), cell.get("value"))
            assert sorted(map(sorted, ids)) == sorted(sorted(each["ids"]) for each in expected)


@pytest.mark.slow
def test_a_long_list_comes_a_part_at_a_time(browser, tmp_path):
    rows, truths = random_export(families=330)
    page = browser.new_page()
    page.goto(draw(rows, tmp_path / "a.html").as_uri())
    page.click(".figures button")
    assert page.locator("dialog li").count() == 200
    page.click("#more")
    assert page.locator("dialog li").count() == len(families_in(truths)) and page.is_hidden("#more")


@pytest.mark.slow
def test_users_text_stays_text_in_the_browser(browser, tmp_path):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    path = draw(odd_rows(), tmp_path / "a.html", effect_col="effect", label_sep="¶", title=ODD[0])
    page.goto(path.as_uri())
    page.click(".figures button")
    assert page.inner_text("h1") == ODD[0] and page.locator("img").count() == 0
    assert set(page.locator("dialog li div").all_inner_texts()) == set(ODD)
    assert [link.get_attribute("href") for link in page.locator("a").all()] == [LINKS[1]]
    assert page.evaluate("window.ran") is None and requests == [path.as_uri()]
