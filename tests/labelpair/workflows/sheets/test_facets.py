"""Several models' results in one sheet, and the columns that follow from the user's own answers."""

import csv
import json
import random
from pathlib import Path

import openpyxl
import pytest

import labelpair
from labelpair_serve.batch import job
from paircascade.storage.save import read_training_rows
from paircore.io.read.tables import read_rows
from paircore.io.rows import any_text
from paircore.io.write.tables import write_csv
from paircore.store.model_folder import ModelFolder
from tests.tiny import TOPICS

EFFECTS = {"降噪": "静音噪振", "减重": "轻薄碳纤", "安全": "防火警爆"}
PARENTS = {"电池": "工业", "通信": "工业", "医疗": "民生", "农机": "民生"}
FORMATS = ["csv", "tsv", "xlsx", "parquet", "jsonl"]
TECHNOLOGY, EFFECT = list(TOPICS), list(EFFECTS)


def text_of(rng, topic, effects):
    parts = [TOPICS[topic], *(EFFECTS[each] for each in effects)]
    return "".join(letter for part in parts for letter in rng.choices(part, k=12))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """`tech` has a hierarchy. `effect` is multi-label, and remembers its prefix where `plain` does not."""
    folder, rng = tmp_path_factory.mktemp("facets"), random.Random(0)
    answers = [(TECHNOLOGY[at % 4], rng.sample(EFFECT, at % 3)) for at in range(72)]
    texts = [text_of(rng, *each) for each in answers]
    tech = [{"text": text, "技术分支": topic} for text, (topic, _) in zip(texts, answers, strict=True)]
    effect = [{"text": text, "label": own} for text, (_, own) in zip(texts, answers, strict=True)]
    table = [{"id": each, "parent": parent} for each, parent in PARENTS.items()]
    table += [{"id": "工业"}, {"id": "民生"}]
    labelpair.train(tech, labels=table, preset="fast").save(folder / "tech")
    table = [{"id": each} for each in EFFECT]
    labelpair.train(effect, labels=table, preset="fast", prefix="功效").save(folder / "effect")
    labelpair.train(effect, labels=table, preset="fast").save(folder / "plain")
    return folder


@pytest.fixture
def predict(models, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(1)
    texts = [text_of(rng, TECHNOLOGY[at % 4], EFFECT[at % 2 : at % 4]) for at in range(8)]
    save("export.csv", [{"id": f"p{at}", "text": text} for at, text in enumerate(texts)])

    def run(model, source, output, *options, status=0):
        outcome = cli("predict", models / model, source, "-o", output, "--keep-columns", *options)
        assert outcome.status == status, outcome.err
        return outcome.err + outcome.out

    return run


def save(path, rows):
    names = {name: str for row in rows for name in row}
    write_csv(Path(path), names, [[row.get(name) for name in names] for row in rows])


def rows(path):
    return [row.cells for row in read_rows(Path(path))]


def column(path, name):
    return [any_text(row.get(name)) for row in rows(path)]


def type_in(path, *changes):
    table = rows(path)
    for at, name, text in changes:
        table[at][name] = text
    save(path, table)


def learnt(folder):
    return {row.id: row for row in read_training_rows(ModelFolder(Path(folder))) if row.id.startswith("p")}


def labels_learnt(folder):
    return {key: row.labels for key, row in learnt(folder).items()}


@pytest.fixture
def both(predict):
    predict("tech", "export.csv", "one.csv")
    predict("effect", "one.csv", "both.csv")
    type_in("both.csv", (0, "labelpair_correction", "农机"), (1, "功效_correction", "安全;降噪"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_second_facet_leaves_the_first_as_it_is(predict, suffix):
    predict("tech", "export.csv", "one.csv")
    type_in("one.csv", (0, "labelpair_correction", "农机"))
    predict("tech", "one.csv", first := f"first.{suffix}")
    predict("effect", first, second := f"second.{suffix}")
    for old, new in zip(rows(first), rows(second), strict=True):
        assert {name: new[name] for name in old} == old
    assert column(second, "功效_final")[2] == "降噪; 减重"
    predict("tech", second, third := f"third.{suffix}")
    assert rows(third) == rows(second)
    assert column(third, "labelpair_final") == ["农机", *(TECHNOLOGY * 2)[1:]]


def test_going_through_json_invents_and_loses_no_answer(predict, both, run, models):
    type_in("both.csv", (3, "功效_correction", "(none fits)"))
    predict("effect", "both.csv", "a.jsonl")
    predict("tech", "a.jsonl", "b.csv")
    predict("effect", "both.csv", "c.csv")
    assert column("b.csv", "功效_final") == column("c.csv", "功效_final")
    run(f"train b.csv --from {models / 'effect'} -o next")
    assert labels_learnt("next") == {"p1": ("安全", "降噪"), "p3": ()}


def test_each_facet_of_a_workbook_keeps_its_own_list_and_colours(predict):
    predict("effect", "export.csv", "a.xlsx")
    predict("tech", "a.xlsx", "b.xlsx")
    predict("plain", "b.xlsx", "c.xlsx", "--prefix", "2nd try")
    predict("effect", "c.xlsx", "d.xlsx")
    book = openpyxl.load_workbook("d.xlsx")
    sheet, offered = book.worksheets[0], {}
    for rule in sheet.data_validations.dataValidation:
        listing = book[rule.formula1.partition("!")[0].strip("'")]
        offered[sheet.cell(1, min(rule.sqref.ranges).min_col).value] = [cell.value for cell in listing["A"]]
    effects = ["(ok)", *EFFECT, "(none fits)"]
    assert offered == {
        "功效_correction": effects,
        "labelpair_correction": ["(ok)", *TECHNOLOGY, "(none fits)"],
        "2nd try_correction": effects,
    }
    coloured = {sheet.cell(1, min(each.sqref.ranges).min_col).value for each in sheet.conditional_formatting}
    assert (coloured, len(book.sheetnames)) == ({"功效_review", "labelpair_review", "2nd try_review"}, 4)


def test_a_model_with_other_labels_is_asked_for_a_prefix(predict):
    predict("tech", "export.csv", "one.xlsx")
    said = predict("plain", "one.xlsx", "two.xlsx", status=2)
    assert "another model's results under the prefix 'labelpair'" in said and "--prefix NAME" in said
    assert not list(Path().glob("two.xlsx*"))
    predict("plain", "one.xlsx", "two.xlsx", "--prefix", "Effect")
    assert "labels are under 'Effect'" in predict("plain", "two.xlsx", "three.xlsx", status=2)
    predict("plain", "two.xlsx", "three.xlsx", "--prefix", "effect")
    assert rows("three.xlsx") == rows("two.xlsx")


def test_a_prefix_never_takes_a_users_columns(predict):
    type_in("export.csv", (0, "tech_level1", "mine"))
    assert "'tech_level1', which labelpair did not" in predict(
        "tech", "export.csv", "a.csv", "--prefix", "tech", status=2
    )
    assert "prefix can't be 'a/b'" in predict("tech", "export.csv", "a.csv", "--prefix", "a/b", status=2)


def test_an_output_keeps_a_facet_or_a_correction_that_the_input_lacks(predict, both):
    assert "results under 'labelpair', which" in predict("effect", "export.csv", "one.csv", status=2)
    predict("effect", "one.csv", "out.csv")
    type_in("out.csv", (2, "功效_final", "安全"))
    assert "1 correction that the input lacks" in predict("effect", "one.csv", "out.csv", status=2)


def test_a_model_reads_its_own_facets_corrections(both, run, models):
    expected = {
        "tech": {"p0": ("农机",)},
        "effect": {"p1": ("安全", "降噪")},
        "plain": {"p1": ("安全", "降噪")},
    }
    for name, own in expected.items():
        run(f"train both.csv --from {models / name} -o {name}")
        assert labels_learnt(name) == own
        assert [(list(row.fields), row.sampling) for row in learnt(name).values()] == [(["text"], "picked")]
    assert ModelFolder(Path("plain")).manifest["columns"]["prefix"] == "功效"


def test_a_fresh_model_is_told_the_prefixes(both, run, refused):
    assert "prefixes 'labelpair', '功效'" in refused("train both.csv --preset fast -o m")
    type_in("both.csv", *((at, "功效_correction", EFFECT[at % 3]) for at in range(8)))
    run("train both.csv --preset fast --prefix 功效 -o m")
    assert labels_learnt("m") == {f"p{at}": (EFFECT[at % 3],) for at in range(8)}


def test_another_facets_tags_and_corrections_are_not_a_models_labels(predict, run, refused, models):
    type_in("export.csv", *((at, "技术分支", TECHNOLOGY[at]) for at in range(4)))
    predict("tech", "export.csv", "one.csv")
    type_in("one.csv", (5, "labelpair_correction", "农机"))
    predict("effect", "one.csv", "both.csv")
    assert not set(TECHNOLOGY) & set(column("both.csv", "功效_final"))
    type_in("both.csv", (6, "功效_correction", "安全"))
    run(f"train both.csv --from {models / 'effect'} -o next")
    assert labels_learnt("next") == {"p6": ("安全",)}


def test_the_users_answer_is_final_and_needs_no_review(predict, run, models):
    table = [
        {"id": f"p{at}", "text": f"other {at}", "技术分支": tag}
        for at, tag in enumerate(["医疗", "电池", "", ""])
    ]
    save("export.csv", table)
    predict("tech", "export.csv", "a.csv", "--precision", 0.9)
    type_in("a.csv", (1, "labelpair_correction", "通信"), (2, "labelpair_correction", "(none fits)"))
    said = predict("tech", "a.csv", "b.csv", "--precision", 0.9)
    names = [f"labelpair_{name}" for name in ("labels", "final", "level1", "level2", "review")]
    assert [[row[name] for name in names] for row in rows("b.csv")] == [
        ["", "医疗", "民生", "医疗", "no"],
        ["", "通信", "工业", "通信", "no"],
        ["", *["(none fits)"] * 3, "no"],
        ["", "", "", "", "yes"],
    ]
    assert "Marked 1 (25.0%) for review" in said
    # The final column is a copy: once the tag has changed, it says nothing.
    type_in("b.csv", (0, "技术分支", "农机"))
    run(f"train b.csv --from {models / 'tech'} -o next")
    assert labels_learnt("next") == {"p0": ("农机",), "p1": ("通信",), "p2": ()}


def test_what_the_model_has_learnt_is_final_in_a_sheet_that_lacks_it(predict, run, models, tmp_path):
    type_in("export.csv", (0, "技术分支", "通信"))
    predict("tech", "export.csv", "a.csv")
    run(f"train a.csv --from {models / 'tech'} -o first")
    type_in("a.csv", (0, "labelpair_correction", "农机"), (1, "labelpair_correction", "医疗"))
    save("dev.csv", [rows("export.csv")[2] | {"技术分支": "电池"}])
    run("train a.csv --from first --dev dev.csv --no-pool -o second")
    predict(tmp_path / "second", "export.csv", "b.csv")
    assert column("b.csv", "labelpair_final")[:3] == ["农机", "医疗", "电池"]


def test_typing_over_the_final_answer_is_a_correction(predict, both):
    predict("tech", "both.csv", "a.csv")
    changes = (0, "labelpair_final", "医疗"), (1, "labelpair_final", "电池"), (2, "labelpair_final", "电池")
    type_in("a.csv", *changes, (2, "labelpair_correction", "通信"), (3, "labelpair_labels", "电池"))
    predict("tech", "a.csv", "b.csv")
    assert column("b.csv", "labelpair_correction")[:5] == ["医疗", "电池", "通信", "电池", ""]
    assert column("b.csv", "labelpair_final")[:5] == ["医疗", "电池", "通信", "电池", "电池"]
    assert "The final answer said 电池 before." in column("b.csv", "labelpair_evidence")[2]


def test_a_set_of_labels_has_one_spelling(predict, both):
    predict("effect", "both.csv", "a.jsonl")
    lines = list(map(json.loads, Path("a.jsonl").read_bytes().splitlines()))
    assert lines[1]["功效_final"] == ["降噪", "安全"]
    for line in lines:
        assert line["功效_labels"] == [each for each in EFFECT if each in line["功效_labels"]]


def test_families_are_marked_once_and_a_resumed_job_gives_the_same_bytes(predict, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_ROWS", 2)
    table = rows("export.csv")
    for at, row in enumerate(table):
        row |= {"family ID": f"{[1, 2, 3, 4, 1, 6, 7, 2][at]}00", "技术分支": "农机" * (at == 1)}
    table[6]["text"] = table[2]["text"] + "。"
    save("export.csv", table)
    predict("tech", "export.csv", "whole.csv", "--prefix", "技术")
    with Path("whole.csv").open(encoding="utf-8-sig", newline="") as file:
        marks = [row["技术_first_in_family"] for row in csv.DictReader(file)]
    assert marks == ["yes"] * 4 + ["no", "yes", "no", "no"]

    def save_two(store, part, real=job.JobStore.save):
        if len(store.names()) == 2:
            raise labelpair.DataError("Stopped.")
        real(store, part)

    with monkeypatch.context() as stopping:
        stopping.setattr(job.JobStore, "save", save_two)
        predict("tech", "export.csv", "again.csv", "--prefix", "技术", status=2)
    assert "started with --prefix 技术" in predict("tech", "export.csv", "again.csv", status=2)
    assert "Reused 4 finished rows" in predict("tech", "export.csv", "again.csv", "--prefix", "技术")
    assert Path("again.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_suggest_offers_rows_that_are_tagged_for_another_facet():
    model = labelpair.train(labels=[{"id": "lighter"}, {"id": "quieter"}], task="multi", preset="fast")
    pool = [
        {"id": "a", "text": "a light rotor", "label": "rotor"},
        {"id": "b", "text": "a quiet wing", "label": ""},
    ]
    assert sorted(labelpair.suggest(pool, model=model, count=2)["id"]) == ["a", "b"]
    assert list(labelpair.suggest([pool[0] | {"label": "lighter"}, pool[1]], model=model, count=1)["id"]) == [
        "b"
    ]
