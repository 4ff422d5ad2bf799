"""How many junk, foreign and in-domain rows a model declines, and its accuracy on traditional Chinese."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opencc import OpenCC
from sklearn.model_selection import train_test_split

import labelpair
from benchmarks.accuracy import Figures
from paircore.io.read.records import read_records
from paircore.labels import NONE_FITS
from paircore.records import Record

_MOST_ROWS = 500
_PLACEHOLDERS = "无|未知|NA|测试|暂无摘要|N/A|No abstract available|test|Lorem ipsum dolor sit amet|啊啊啊啊"
_SYMBOLS = "12345|2021-03-04|！@#￥%|---|???|#REF!|CN112109061B|0.5 / 0.7|🙂|……"
_REPEATS = "asdf asdf asdf|飞机飞机飞机飞机|card card card card|blah blah blah|哈哈嘿嘿哈哈嘿嘿哈哈嘿嘿"


def declined(data: Path, work: Path, preset: str = "fast", only: Sequence[str] = ()) -> Figures:
    """For each model and kind of row, four shares. `only` picks among the models."""

    def read(name: str, labels: Any = "ignore") -> list[Record]:
        return list(read_records(data / name, labels=labels))

    export, patents = read("exports/patsnap.XLSX"), read("patents/unlabeled.jsonl")
    picked, unseen = (_tagged(export, data / "aviation" / name) for name in ("picked.csv", "random.csv"))
    pool = [each for each in export if each.id not in {row.id for row in (*picked, *unseen)}]
    lens, papers = read("exports/lens.csv"), read("csldcp/test.json")
    legal, queries = read("cail2019/divorce/test.json"), read("banking77/out_of_scope.csv")
    genes = [each for each in patents if "基因" in each.title]
    chinese = {"english": lens, "papers": papers, "legal": legal}
    aviation = {"in_domain": unseen, "titles": _titles(unseen), **chinese, "genes": genes, "patents": patents}
    table = data / "aviation" / "technologies-flat.csv"
    models: dict[str, tuple[dict[str, Any], dict[str, list[Record]]]] = {
        "aviation": ({"data": picked, "labels": table}, aviation),
        "aviation-pool": ({"data": picked, "labels": table, "unlabeled": pool}, aviation),
        "aviation-table": ({"labels": table}, aviation),
        "aviation-table-pool": ({"labels": table, "unlabeled": pool}, aviation),
        "patents": (
            {"data": data / "patents/train.json"},
            {"in_domain": patents, "titles": _titles(patents), **chinese},
        ),
        "banking77": (
            {"data": data / "banking77/train_10.csv"},
            {"in_domain": read("banking77/test.csv"), "chinese": patents, "genes": lens, "queries": queries},
        ),
        "ewaste": (
            {"data": data / "ewaste/train.jsonl"},
            {"in_domain": read("ewaste/test.jsonl"), "chinese": patents, "genes": lens, "queries": queries},
        ),
    }
    junk = {
        kind: [Record("", {"title": text}) for text in texts.split("|")]
        for kind, texts in {"placeholders": _PLACEHOLDERS, "symbols": _SYMBOLS, "repeats": _REPEATS}.items()
    }
    figures: Figures = {}
    for name in only or models:
        sources, kinds = models[name]
        model = labelpair.train(**sources, preset=preset, device="cpu")  # type: ignore[arg-type]
        target = 0.9 if name == "banking77" else 0.8
        figures[name] = {kind: _shares(model, rows, target) for kind, rows in (kinds | junk).items()}
    return figures


def traditional(data: Path, work: Path) -> Figures:
    """A `fast` model's accuracy on a third of the patents, with either side in each script."""
    records = list(read_records(data / "patents/train.json"))
    labels = [each.labels for each in records]
    train, test = train_test_split(records, test_size=1 / 3, random_state=0, stratify=labels)
    figures: Figures = {}
    for learnt in ("simplified", "s2t"):
        model = labelpair.train(_converted(train, learnt), preset="fast")
        for given in ("simplified", "s2t", "s2tw", "s2twp"):
            pairs = zip(model.predict(_converted(test, given)), test, strict=True)
            right = sum(tuple(each.labels) == record.labels for each, record in pairs)
            figures[f"{learnt}_on_{given}"] = right / len(test)
    return figures


def _shares(model: labelpair.Model, rows: list[Record], target: float) -> dict[str, float]:
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    plain, precise = model.predict(rows), model.predict(rows, precision=target)
    counts = {
        "marked": sum(each.doubt == "no_fit" for each in plain),
        "withheld": sum(each.doubt == "no_fit" and not each.labels for each in plain),
        "no_fit_at_precision": sum(each.doubt == "no_fit" for each in precise),
        "no_label_at_precision": sum(not each.labels for each in precise),
    }
    return {name: round(count / len(rows), 3) for name, count in counts.items()}


def _tagged(export: list[Record], path: Path) -> list[Record]:
    with path.open(encoding="utf-8-sig") as file:
        tags = {row["id"]: row["technology"] for row in csv.DictReader(file)}
    return [
        replace(each, labels=() if tags[each.id] == NONE_FITS else (tags[each.id],))
        for each in export
        if each.id in tags
    ]


def _titles(records: list[Record]) -> list[Record]:
    return [Record(each.id, {"title": each.title}) for each in records]


def _converted(records: list[Record], script: str) -> list[Record]:
    convert = str if script == "simplified" else OpenCC(script).convert
    return [
        replace(each, fields={field: convert(text) for field, text in each.fields.items()})
        for each in records
    ]
