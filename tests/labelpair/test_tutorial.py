"""The tutorial's own commands, checked against its own tables."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from paircore.io.read.tables import read_rows
from tests.paircore.sheets import save

ROOT = Path(__file__).parents[2]
ID, CORRECTION = "公开（公告）号", "labelpair_correction"
STEPS = re.compile(r"^(labelpair .*)$|((?:^\|.*\n)+)", re.MULTILINE)


def rows_of(table):
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    ("page", "heading"), [("docs/start/tutorial.md", "# Tutorial\n"), ("README.zh-CN.md", "## 教程\n")]
)
def test_the_tutorial_does_what_it_says(page, heading, cli, tmp_path, monkeypatch):
    tutorial = (ROOT / page).read_text(encoding="utf-8").partition(heading)[2]
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", tmp_path / "tutorial"))
    checked, said = 0, ""
    for command, table in STEPS.findall(tutorial):
        if command:
            words = shlex.split(command)[1:]
            outcome = cli(*words)
            assert outcome.status == 0, outcome.err
            said += outcome.out
            output = Path(words[words.index("-o") + 1]) if "-o" in words else None
            continue
        sheet = {row.cells[ID]: dict(row.cells) for row in read_rows(output)}
        for row in rows_of(table):
            if list(row) == [ID, CORRECTION]:
                sheet[row[ID]] |= row
            else:
                assert {column: sheet[row[ID]][column] for column in row} == row
                checked += 1
        cells = list(sheet.values())
        save(output, tagged=[list(cells[0]), *(list(row.values()) for row in cells)])
    assert checked == 9
    assert "learnt from 51 texts" in said
    assert sorted(page.name for page in Path().glob("*.html")) == ["cv.html", "export.html", "tagged.html"]
