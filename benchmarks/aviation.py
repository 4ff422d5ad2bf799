"""A landscape of one export, from an analyst's taxonomy with its rules and codes, and 105 tags or none."""

import csv
import json
from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineWorkbook

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair
from paircore.io.read.label_table import read_label_table, write_label_table
from paircore.labels import NONE_FITS

_EXPORT, _ID = "exports/patsnap.XLSX", "公开(公告)号"
_TAXONOMY = "aviation/technologies.xlsx"
_SHIFT = 5
"""A label gets the rule and codes of the one so many places before it, under another heading."""


def without_tags(data: Path, work: Path, preset: str = "balanced") -> Figures:
    table = data / _TAXONOMY
    return {
        "table": _measure(data, work / f"aviation-table-{preset}", preset, table),
        "table and pool": _measure(data, work / f"aviation-pool-{preset}", preset, table, data / _EXPORT),
    }


def with_tags(data: Path, work: Path, preset: str = "balanced") -> Figures:
    """The untagged rows of the export are the pool."""
    model, tagged = work / f"aviation-tags-{preset}", _tagged(data, work, "picked", whole=True)
    figures = _measure(data, model, preset, data / _TAXONOMY, tagged)
    return figures | {"rows without codes": _evaluate(model, _tagged(data, work, "random", codes=False))}


def wrong_rules(data: Path, work: Path, preset: str = "balanced") -> Figures:
    labels, tagged = read_label_table(data / _TAXONOMY), _tagged(data, work, "picked", whole=True)
    ruled = [label for label in labels if label.rule]
    donors = {label.id: ruled[at - _SHIFT] for at, label in enumerate(ruled)}
    shuffled = [
        replace(each, rule=donor.rule, codes=donor.codes) if (donor := donors.get(each.id)) else each
        for each in labels
    ]
    figures = {}
    for name, own in (("shuffled", shuffled), ("no", [replace(each, rule="", codes=()) for each in labels])):
        write_label_table(table := work / f"aviation-{name}-rules.csv", own)
        figures[f"{name} rules"] = _measure(data, work / f"{table.stem}-{preset}", preset, table, tagged)
    return figures


def keywords(data: Path, work: Path, preset: str = "balanced") -> Figures:
    """With no rules, nothing tells the model that a row may fit no label."""
    table = data / "aviation/technologies-flat.csv"
    return _measure(data, work / f"aviation-keywords-{preset}", preset, table, data / _EXPORT)


def effects(data: Path, work: Path, preset: str = "balanced") -> Figures:
    table, model = data / "aviation/effects.csv", f"aviation-effects-{preset}"
    return {
        "table": _measure(data, work / model, preset, table, facet="effects"),
        "table and pool": _measure(data, work / f"{model}-pool", preset, table, data / _EXPORT, "effects"),
    }


def _measure(
    data: Path, model: Path, preset: str, table: Path, export: Path | None = None, facet: str = "technology"
) -> Figures:
    options = ["--labels", str(table), "--preset", preset, *["--task", "multi"] * (facet == "effects")]
    training = labelpair("train", *filter(None, [export]), "-o", model, "--device", "cpu", *options)
    return _evaluate(model, _tagged(data, model.parent, "random", facet)) | {"training": training.cost}


def _evaluate(model: Path, test: Path) -> Figures:
    report = json.loads(labelpair("evaluate", model, test, "--json", "--device", "cpu").output)
    return {name: report[name] for name in ("rows", "accuracy", "micro_f1", "macro_f1", "ece", "stages")}


def _tagged(
    data: Path, work: Path, tags: str, facet: str = "technology", *, whole: bool = False, codes: bool = True
) -> Path:
    """The export with a column of tags: the `whole` of it, or its tagged rows."""
    with (data / f"aviation/{tags}.csv").open(encoding="utf-8-sig") as file:
        given = {row["id"]: row[facet] or NONE_FITS for row in csv.DictReader(file)}
    header, *rows = CalamineWorkbook.from_path(data / _EXPORT).get_sheet_by_index(0).to_python()
    kept = [at for at, name in enumerate(header) if codes or "分类号" not in str(name)]
    path = work / f"aviation-{tags}-{facet}{'' if codes else '-no-codes'}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*(header[at] for at in kept), "label"])
        for row in rows:
            if (tag := given.get(str(row[header.index(_ID)]))) or whole:
                writer.writerow([*(row[at] for at in kept), tag])
    return path
