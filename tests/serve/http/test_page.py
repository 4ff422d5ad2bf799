from html import escape

import pytest
from playwright.sync_api import expect

import labelpair
from tests.browsers import chromium
from tests.released.compare import RELEASED
from tests.servers import serving
from tests.tiny import single_label_rows

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    page, requested, errors, origins = browser.new_page(), [], [], ["data:"]
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", errors.append)

    def go(server, path="/"):
        origins.append(server.url)
        page.goto(server.url + path)
        return page

    yield go
    page.close()
    assert [url for url in requested if not url.startswith(tuple(origins))] == []
    assert errors == []


def label(page, **fields):
    for name, text in fields.items():
        page.locator(f"#fields [name={name}]").fill(text)
    page.get_by_role("button", name="Label").click()


def test_a_pasted_text_shows_its_label_and_both_stages_scores(visit, server):
    page = visit(server)
    label(page, text="锂极液充放")
    expect(page.locator("#labelled h3")).to_have_text("电池")
    (result,) = server.post("/v1/classify", inputs=["锂极液充放"], rerank="always", evidence=True)["results"]
    best = result["evidence"][0]
    scores = result["candidates"][0]["score"], best["recall_score"], best["rerank_score"]
    expect(page.locator("tr.answer .score")).to_have_text([f"{score:.2f}" for score in scores])
    expect(page.locator("tr.answer li").first).to_contain_text(best["examples"][0]["title"])


def test_an_empty_form_says_so(visit, server):
    page = visit(server)
    label(page, text=" ")
    expect(page.get_by_role("alert")).to_contain_text("no text")


def test_markup_in_a_candidate_stays_text(visit, server):
    page = visit(server)
    page.get_by_label("Query").fill(MARKUP)
    page.get_by_label("Candidates").fill(f"{MARKUP}\n\n")
    page.get_by_role("button", name="Rerank").click()
    expect(page.locator("#reranked td:not(.score)")).to_have_text([MARKUP])
    expect(page.locator("main img, main b")).to_have_count(0)


def test_markup_in_labels_and_examples_stays_text_behind_a_key(visit, tmp_path):
    # Reading strips a text's tags, and undoes three escapings. These tags thus reach the model.
    escaped = escape(escape(escape(MARKUP)))
    rows = [
        {"title": escaped + row["text"], "abstract": row["text"], "label": MARKUP + row["label"]}
        for row in single_label_rows(16)
    ]
    labelpair.train(rows, preset="fast").save(tmp_path / "model")
    with serving(tmp_path / "model", LABELPAIR_API_KEY="sesame") as server:
        page = visit(server)
        for key, problem in (("wrong", "key is wrong"), ("sesame", "")):
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Unlock").click()
            expect(page.locator("#problem")).to_contain_text(problem)
        label(page, title=rows[0]["title"], abstract=rows[0]["abstract"])
        expect(page.locator("#labelled h3")).to_have_text(rows[0]["label"])
        expect(page.locator("tr.answer li").first).to_contain_text(MARKUP)
        expect(page.locator("main img, main b")).to_have_count(0)
        expect(page.locator("#reranking")).to_be_hidden()
        assert page.title() == "labelpair"


def test_the_api_docs_work_offline(visit, server):
    expect(visit(server, "/docs").get_by_text("Rerank, as Cohere v2")).to_be_visible()


def test_none_fits_a_declined_text_and_codes_are_told_apart(visit, coded_server):
    page = visit(coded_server)
    label(page, text="猫砂盆狗粮碗")
    expect(page.locator("#labelled h3")).to_have_text("No label fits")
    expect(page.locator("tr.answer")).to_contain_text("(none fits)")
    expect(page.locator(".doubt")).to_be_hidden()
    label(page, text="N/A")
    expect(page.locator("#labelled h3")).to_have_text("Declined")
    expect(page.locator("#labelled table")).to_have_count(0)
    label(page, text="锂极液", codes="h01m 4/36")
    expect(page.locator("tr.answer mark").first).to_have_text("H01M4/36")


def test_a_model_without_rows_says_that_its_answer_is_unchecked(visit):
    with serving(RELEASED / "models" / "zero-shot") as server:
        page = visit(server)
        label(page, text="锂离子电池")
        expect(page.locator("#labelled h3")).to_have_text("电池")
        expect(page.locator(".doubt")).to_contain_text("no labelled rows")
