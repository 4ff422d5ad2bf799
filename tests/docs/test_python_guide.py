"""The Python guide's examples run in turn, and do what it says."""

import re
import shutil
from pathlib import Path

import labelpair

ROOT = Path(__file__).parents[2]


def test_the_examples_do_what_the_guide_says(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", tmp_path / "tutorial"))
    guide, names = (ROOT / "docs/guides/python.md").read_text(encoding="utf-8"), {}
    for example in re.findall(r"^```python\n(.*?)^```", guide, flags=re.MULTILINE | re.DOTALL):
        exec(example, names)
    assert (len(names["results"]), len(names["batch"]), len(names["ranking"])) == (24, 5, 48)
    labels = set(labelpair.load("model").labels)
    assert "可再生能源" in labels and not labels & {"光伏", "太阳能", "风电", "氢能"}
    assert Path("pairs/train.jsonl").exists()
