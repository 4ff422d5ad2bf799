import json
import pickle
import random
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

import labelpair
from labelpair.cli.metrics_view import write_report
from labelpair.outputs.rule import page_output
from labelpair.reports import examples
from labelpair.reports.prediction_page import PredictionDigest
from labelpair.reports.scorecard import Scorecard
from paircore.labels import Label, LabelSet
from paircore.predictions import Candidate, Prediction
from paircore.records import Record
from paircore.store.model_folder import ModelFolder
from tests.browsers import chromium
from tests.tiny import single_label_rows

pytestmark = pytest.mark.slow

MARKUP = '"><img src=x><b>$\\x{{7*7}}$'
ROWS = [{key: MARKUP + value for key, value in row.items()} for row in single_label_rows(60, noise=0.7)]
ROWS += ROWS[:1]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def fast_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked") / "model"
    labelpair.train(ROWS, preset="fast").save(folder)
    return folder


@pytest.fixture
def visit(browser):
    """On a phone's screen. The page must ask for nothing but itself, and need no sideways scrolling."""
    page, requested, complaints = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def go(path):
        page.goto(path.as_uri())
        assert (requested, complaints) == ([path.as_uri()], [])
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        return page

    yield go
    page.close()


@pytest.mark.parametrize(
    ("command", "plots"),
    [
        ("inspect ROWS", 2),
        ("inspect MODEL", 4),
        ("evaluate MODEL OTHERS --precision 0.6", 4),
        ("cv ROWS --preset fast --folds 2", 4),
        ("predict MODEL OTHERS -o OUT --precision 0.6", 4),
    ],
)
def test_a_page_stands_alone_and_markup_stays_text(
    cli, write_rows, fast_model, tmp_path, visit, command, plots
):
    others = [row | {"text": other["text"] + "的"} for row, other in pairwise(ROWS)]
    paths = {
        "ROWS": write_rows(ROWS, "<b>&rows.jsonl"),
        "OTHERS": write_rows(others),
        "MODEL": fast_model,
        "OUT": tmp_path / "out.csv",
    }
    assert (
        cli(*(paths.get(word, word) for word in command.split()), "--report", tmp_path / "a.html").status == 0
    )
    assert "://" not in (tmp_path / "a.html").read_text(encoding="utf-8")
    page = visit(tmp_path / "a.html")
    expect(page.locator("svg")).to_have_count(plots)
    expect(page.locator("img, b, script")).to_have_count(0)
    expect(page.get_by_role("cell", name=MARKUP + "电池").first).to_be_attached()


def test_the_page_shows_the_figures_of_the_json(cli, write_rows, tmp_path, visit):
    options = ["--preset", "fast", "--folds", 2, "--json", "--report", tmp_path / "cv.html"]
    rows = single_label_rows(80, noise=0.7)
    report, page = json.loads(cli("cv", write_rows(rows), *options).out), visit(tmp_path / "cv.html")
    figures = [f"{report[key]:.3f}" for key in ("accuracy", "micro_f1", "macro_f1", "ece")]
    expect(page.locator(".figures dd")).to_have_text(["80", *figures])
    weakest_first = sorted(f"{label['f1']:.3f}" for label in report["labels"].values())
    expect(page.locator("tr:has(td.bar) td:nth-child(2)")).to_have_text(weakest_first)
    example = page.locator(".pairs li").first
    (quoted,) = (row for row in rows if row["id"] == example.locator(".id").inner_text())
    expect(example).to_contain_text(f"{quoted['text']} labelled {quoted['label']}, taken for")


def test_650_labels_with_long_names_are_all_there_on_a_short_page(tmp_path, visit):
    labels = LabelSet(Label(f"C{n}", "很长的名称" * 40 + "x" * 200) for n in range(650))
    scorecard = Scorecard(
        labels, {label: 3000 // (n + 1) ** 2 for n, label in enumerate(labels.ids)}, multi_label=False
    )
    for truth, guess in zip(labels.ids, random.Random(0).choices(labels.ids, k=650), strict=True):
        record = Record("9" * 300, {"text": "y" * 5000}, (truth,))
        scorecard.add(record, Prediction(record.id, [guess], [Candidate(guess, 0.5)], "recall"))
    report = scorecard.report() | {"stages": {}, "share_early": 0, "share_by_title": 0}
    with page_output(tmp_path / "many.html", []) as output:
        write_report(output, "many", report, scorecard)
    page = visit(tmp_path / "many.html")
    expect(page.locator("td.bar")).to_have_count(650)
    assert page.evaluate("document.documentElement.scrollHeight") < 8000


def test_a_long_job_takes_no_more_room_and_keeps_its_commonest_pair(fast_model, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "_MOST_PAIRS", 20)
    many = LabelSet(Label(f"C{n}") for n in range(100))
    monkeypatch.setattr("labelpair.reports.prediction_page.read_labels", lambda _: many)
    digest, rng, sizes = PredictionDigest(ModelFolder(fast_model)), random.Random(0), []
    for row in range(5000):
        best, runner_up = rng.sample(many.ids[2:], 2) if row % 2 else ("C0", "C1")
        candidates = [Candidate(best, rng.uniform(0.4, 0.6)), Candidate(runner_up, 0.35)]
        digest.add(Prediction(str(row), [best], candidates, "recall"), Record("", {"text": f"{row:>999}"}))
        if row % 100 == 99:
            sizes.append(len(pickle.dumps(digest)))
    assert max(sizes[25:]) < 1.2 * max(sizes[:25])
    digest.write(tmp_path / "job.html", [Path("texts.csv")])
    assert "2,500 rows" in (tmp_path / "job.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "command", ["inspect MODEL", "evaluate MODEL absent.csv", "predict MODEL absent.csv -o OUT"]
)
def test_a_page_that_would_do_harm_is_refused_before_any_work(cli, fast_model, tmp_path, command):
    arguments = [
        {"MODEL": fast_model, "OUT": tmp_path / "out.csv"}.get(word, word) for word in command.split()
    ]
    (tmp_path / "mine.csv").write_text("mine")
    for page, cause in (
        (tmp_path / "mine.csv", "End the name in .html"),
        (tmp_path / "mine.csv" / "a.html", "is a file, not a folder"),
        (fast_model / "a.html", "in the model's folder"),
    ):
        outcome = cli(*arguments, "--report", page)
        assert (outcome.status, cause in outcome.err) == (2, True)
    assert (tmp_path / "mine.csv").read_text() == "mine"
