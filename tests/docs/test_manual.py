"""The manual agrees with the source, and everything that it points at exists."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "README.zh-CN.md", ROOT / "CHANGELOG.md", *MANUAL]
PAGES += [ROOT / "benchmarks/README.md"]
PACKAGES = ("labelpair", "paircascade", "paircore", "pairgen", "pairtrain", "recall", "rerank", "serve")
FOLDERS = "|".join([*PACKAGES, "benchmarks", "docs", "examples", "tests", r"\.ci"])
MADE_AT_RUN_TIME = {"benchmarks/runs"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each relative link's text, file and anchor."""
    found = re.findall(r"\[([^\[\]]*)]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [(text, (page.parent / path).resolve() if path else page, anchor) for text, path, anchor in found]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for _, path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@each_page
def test_named_paths_exist(page):
    paths = set(re.findall(rf"`(?:python )?((?:{FOLDERS})/[\w./-]*)`", prose(page))) - MADE_AT_RUN_TIME
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("name", ["code.md", "extending.md"])
def test_a_name_that_links_to_a_source_file_is_defined_there(name):
    named = [
        (text.strip("`").rpartition(".")[2], path)
        for text, path, _ in links(ROOT / "docs/internals" / name)
        if path.suffix == ".py" and re.fullmatch(r"`[\w.]+`", text) and not text.endswith(".py`")
    ]
    missing = [
        (name, path)
        for name, path in named
        if not re.search(rf"(def|class) {name}\b|^{name}\b", path.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    assert named and missing == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(MANUAL) - {path for _, path, _ in links(index)} == {index}


def test_the_source_names_only_pages_that_exist():
    sources = [path for folder in (*PACKAGES, "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    missing = [
        (source, page)
        for source in sources
        for page in re.findall(r"docs/[\w/-]+\.md", source.read_text(encoding="utf-8"))
        if not (ROOT / page).exists()
    ]
    assert missing == []


def test_the_generated_references_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert sorted(path.stem for path in pages) == ["cli", "python", "settings"]
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "Run `python docs/generate.py`."
