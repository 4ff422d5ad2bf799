"""The tutorial's own commands, checked against its own tables."""

import re
import shlex
import shutil
from pathlib import Path

import labelpair
from paircore.io.read.tables import read_rows
from tests.paircore.sheets import save

ROOT = Path(__file__).parents[2]
ID, CORRECTION = "公开(公告)号", "labelpair_correction"
STEPS = re.compile(r"^(labelpair .*)$|((?:^\|.*\n)+)", re.MULTILINE)


def rows_of(table):
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def steps_of(page, heading):
    """The commands, and the tables of patents."""
    tutorial = (ROOT / page).read_text(encoding="utf-8").partition(heading)[2]
    return [(command, table) for command, table in STEPS.findall(tutorial) if command or ID in table]


def test_the_chinese_tutorial_has_the_same_steps():
    assert steps_of("README.zh-CN.md", "## 教程\n") == steps_of("docs/start/tutorial.md", "# Tutorial\n")


def test_the_tutorial_does_what_it_says(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/landscape", tmp_path / "tutorial"))
    checked, said = 0, ""
    for command, table in steps_of("docs/start/tutorial.md", "# Tutorial\n"):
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
    assert checked == 6
    assert "learnt from 60 texts" in said and "your rules alone" in said
    # Of the example's 122 families, 18 are in each technology and 14 are noise.
    technologies = labelpair.landscape("both.xlsx")["technologies"]
    sizes = [
        each["families"] for name, each in technologies.items() if name.count(" > ") == 1 and "(" not in name
    ]
    assert len(sizes) == 6 and all(15 <= size <= 20 for size in sizes)
    page = Path("landscape.html").read_text(encoding="utf-8")
    assert "技术功效矩阵" in page and "第二个维度有 151 条记录待复核或未经验证" in page
