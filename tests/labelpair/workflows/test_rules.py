"""A taxonomy with rules and codes, through the commands."""

import json
from pathlib import Path

import pytest

import labelpair
from labelpair.workflows.taxonomy.hierarchy import arrange
from labelpair.workflows.taxonomy.label_set import build_label_set
from labelpair.workflows.taxonomy.resolution import resolve_labels, spelled_like
from labelpair.workflows.taxonomy.rule_checks import warn_of_rules
from labelpair_rerank.candidate_texts import CandidateTexts
from paircascade.storage.save import read_labels
from paircore.io.columns.options import Columns
from paircore.io.read.label_table import read_label_table
from paircore.io.read.survey import Survey
from paircore.io.read.tables import read_rows
from paircore.labels import Label, LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

TABLE = """一级分支,二级分支,检索式,IPC分类号
能源,电池,(电池 OR 充电) NOT 光伏,H01M10
,其他,光伏,
机体,机翼,机翼,B64C3
,其他,机身,
"""
TAGS = [
    ("电池", "H01M10/05", "能源,电池"),
    ("光伏", "H02S10/00", "能源,其他"),
    ("机翼", "B64C3/56", "机体,机翼"),
]


class Warnings(Progress):
    def __init__(self):
        self.said = []

    def warn(self, message):
        self.said.append(message)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TABLE, encoding="utf-8")
    rows = [
        f"一种{word}的{use},{code},{levels}"
        for word, code, levels in TAGS
        for use in ("制造方法", "检测装置", "支架", "清洗系统")
    ]
    Path("tags.csv").write_text("\n".join(["标题,IPC分类号,一级分支,二级分支", *rows]), encoding="utf-8")
    return read_label_table("t.csv")


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        *((f"能源{sign}电池", ("电池",)) for sign in (" > ", "＞", "->", " → ", "/", "-", "——", "\\", "##")),
        ("機體 > 其他", ("机体##其他",)),
        ("能源 > 其他; 机体/机翼", ("能源##其他", "机翼")),
        ("能源 > 氢", ("氢",)),
        ("pH > 7", ("pH > 7",)),
    ],
)
def test_a_pasted_path_names_one_label(table, cell, labels):
    (record,), _ = resolve_labels([Record("", {}, (cell,))], [], None, Survey(), table=table)
    assert record.labels == labels


def test_a_name_under_two_parents_needs_its_path(table):
    resolve_labels([Record("", {}, ("其他",))], [], None, progress := Warnings(), table=table)
    assert "Write it as '能源 > 其他'" in progress.said[0]


def test_a_label_keeps_its_id_when_another_branch_takes_its_name(table):
    known = [Label("能源"), Label("其他", parent="能源")]
    assert [each.id for each in spelled_like(table, known) if each.name == "其他"] == ["其他", "机体##其他"]


def test_rules_and_codes_follow_edits_and_changes_of_labels(table, run):
    def stored(label_id):
        label = read_labels(ModelFolder(Path("m"))).by_id[label_id]
        return label.rule, label.codes

    run("train tags.csv --labels t.csv -o m --preset fast")
    assert ModelFolder(Path("m")).manifest["label_counts"]["能源##其他"] == 4
    Path("new.csv").write_text("标题,IPC分类号\n电池的充电,H01M10/44\n", encoding="utf-8")
    run("predict m new.csv -o out.csv --keep-columns")
    evidence = next(read_rows(Path("out.csv"))).cells["labelpair_evidence"]
    assert evidence.startswith("Rule: 电池, 充电. Codes: H01M10/44.")

    run("labels merge m 机体##其他 --into 机翼")
    run("labels rename m 机翼 wing")
    assert stored("wing") == ("(机翼) OR (机身)", ("B64C3",))
    Path("t.csv").write_text(
        TABLE.replace("机翼,B64C3", "翼梁,B64C5").replace(" OR 充电", ""), encoding="utf-8"
    )
    run("train --from m --labels t.csv -o m")
    assert stored("wing") == ("(翼梁) OR (机身)", ("B64C5",))
    assert stored("电池") == ("(电池) NOT 光伏", ("H01M10",))
    run("labels add m 起落架 --keywords 机轮NOT汽车")
    assert stored("起落架") == ("机轮NOT汽车", ())


def test_a_rule_searches_the_assignee_of_a_model_that_does_not_read_it(table, run, write_rows):
    write_rows([{"id": "x", "rule": "机翼 AND PA=波音"}, {"id": "y", "rule": "机翼 AND PA=空客"}], "l.jsonl")
    write_rows([{"title": "一种机翼", "assignee": name} for name in ("空客公司", "波音公司")])
    run("train --labels l.jsonl -o m --preset fast")
    assert not ModelFolder(Path("m")).preprocessing.assignee
    run("predict m rows.jsonl -o out.csv --keep-columns")
    found = [
        (row.cells["labelpair_labels"], row.cells["labelpair_evidence"].split("Rule: ")[1])
        for row in read_rows(Path("out.csv"))
    ]
    assert found == [("y", "机翼, 空客."), ("x", "机翼, 波音.")]


def test_pairs_have_a_rules_positive_terms_and_the_codes(table, run):
    run("pairs tags.csv --labels t.csv -o pairs")
    pairs = [json.loads(line) for line in Path("pairs/train.jsonl").read_text(encoding="utf-8").splitlines()]
    own = {(each["kind"], each["text_b"]) for each in pairs if each["label_id"] == "电池" and each["label"]}
    assert {("rule", "电池、充电"), ("codes", "H01M10")} <= own
    assert arrange(read_label_table("pairs/labels.csv"), ()).by_id["电池"].rule == "(电池 OR 充电) NOT 光伏"


def test_a_candidate_text_has_no_word_that_follows_not():
    labels = [
        Label("a", "电池", rule="电池 OR 充电 NOT 光伏"),
        Label("b", rule="x NOT y"),
        Label("c", codes=("B64",)),
    ]
    texts = CandidateTexts.gather(LabelSet(labels), [], 0)
    assert texts.of(Record("", {"text": "t"}), range(3)) == ["电池 充电", "x", "B64"]


def test_a_rule_that_was_stored_as_keywords_becomes_one_in_training():
    stored = [Label("a", keywords=("电池", "充电 NOT 光伏")), Label("b", keywords=("AND gate",))]
    first, second = build_label_set([], stored, Columns(), Survey())
    assert (first.rule, first.keywords, second.keywords) == ("电池; 充电 NOT 光伏", (), ("AND gate",))


@pytest.mark.parametrize(
    ("label", "codes", "warning"),
    [
        (Label("x", rule="wing AND 3", codes=("B64C",)), ("B64C3/56",), None),
        (Label("x", rule="rotor"), (), "The rule of the label 'x' matches none of the 10 rows"),
        (Label("x", rule="NOT 3"), (), "The rule of the label 'x' matches 9 of the 10 rows"),
        (Label("x", rule="3 NOT IPC=H"), (), "None of the 10 rows has an IPC or CPC code"),
        (Label("x", codes=("H02K",)), ("B64C3/56",), "The codes of the label 'x' match none"),
    ],
)
def test_rules_of_no_use_are_pointed_out(label, codes, warning):
    records = [Record("", {"title": f"wing {number}"}, codes=codes) for number in range(10)]
    warn_of_rules(arrange([label], ()), records, progress := Warnings())
    assert [warning in each for each in progress.said] == [True] * bool(warning)


def test_labels_without_rows_can_be_merged_into_their_heading():
    table = [
        {"level 1": "wind", "level 2": "blade", "rule": "blade"},
        {"level 1": "wind", "level 2": "tower", "rule": "mast"},
        {"level 1": "storage", "level 2": "anode", "rule": "anode"},
        {"level 1": "storage", "level 2": "cooling", "rule": "cooling"},
    ]
    model = labelpair.train(labels=table, preset="fast").merge_labels(["blade", "tower"], into="wind")
    assert [each.labels for each in model.predict(["a steel mast", "a long blade"])] == [["wind"]] * 2
