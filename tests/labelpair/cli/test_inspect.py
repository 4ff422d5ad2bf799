import json

import pytest

from tests.tiny import single_label_rows

EXPORT = """申请号,标题,摘要,备注,分类
001,电池,一种锂电池,x,00
002,电池,一种 锂电池,x,07
003,天线,一种基站的天线,x,07
003,,,x,
005,耕地机,,x,
"""


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT, encoding="gbk")
    return tmp_path / "export.csv"


def test_a_files_columns_labels_lengths_and_duplicates(cli, export):
    found = json.loads(cli("inspect", export, "--json").out)
    assert [found[key] for key in ("rows", "id_column", "text_columns", "label_column")] == [
        5,
        "申请号",
        ["标题", "摘要"],
        "分类",
    ]
    assert (found["label_counts"], found["labelled_rows"], found["rows_without_text"]) == (
        {"07": 2, "00": 1},
        3,
        1,
    )
    assert found["lengths"]["abstract"] == {"empty": 2, "min": 5, "median": 6, "p95": 7, "max": 7}
    (group,) = found["duplicates"].pop("examples")
    assert found["duplicates"] == {"texts": 1, "ids": 1, "conflicts": 1}
    assert (group["ids"], group["labels"], group["conflict"]) == (["001", "002"], ["00", "07"], True)


def test_near_copies_families_and_codes_are_counted(cli, write_rows):
    cells = [
        ("电池", 1, "H01M"),
        ("电池", 2, ""),
        ("电池。", 3, ""),
        ("天线", 4, "H01Q"),
        ("基站天线", 4, "-"),
        ("", 5, ""),
    ]
    path = write_rows([dict(zip(("标题", "简单同族ID", "CPC"), row, strict=True)) for row in cells])
    found = json.loads(cli("inspect", path, "--json").out)
    assert [found[key] for key in ("near_copies", "families", "rows_with_codes")] == [1, 2, 2]
    assert (found["group_column"], found["code_columns"]) == ("简单同族ID", ["CPC"])
    assert "nearly repeat an earlier text: 1." in " ".join(cli("inspect", path).out.split())


def test_the_terminal_names_what_is_read_and_what_is_not(cli, export):
    lines = [" ".join(line.split()) for line in cli("inspect", export, "--text-col", "摘要").out.splitlines()]
    assert {"Abstract column 摘要", "Not read 标题, 备注", "Rows 5; 2 without text", "07 2"} <= set(lines)


def test_a_file_needs_no_ids_and_no_labels(cli, write_rows, tmp_path):
    outcome = cli("inspect", write_rows([{"text": ""}]), "--json", "--report", tmp_path / "page.html")
    found = json.loads(outcome.out)
    assert (outcome.status, found["rows"], found["id_column"], found["label_column"]) == (0, 1, None, None)


def test_many_labels_are_cut_short_in_the_terminal(cli, write_rows):
    printed = cli("inspect", write_rows([{"text": "a", "label": f"L{n}"} for n in range(650)])).out
    assert "630 more" in printed
    assert len(printed.splitlines()) < 60


def test_a_model_says_what_it_would_miss_in_a_file(cli, write_rows, tmp_path):
    cli("train", write_rows(single_label_rows(8)), "-o", tmp_path / "model", "--preset", "fast")
    english = write_rows([{"text": "A battery of the usual kind"}] * 30, "english.jsonl")
    assert "English" in cli("inspect", english, "--model", tmp_path / "model").err
    assert cli("inspect", english).err == ""


def test_a_card_tells_held_out_accuracy_and_not_memory(cli, write_rows, tmp_path):
    rows = write_rows(single_label_rows(80, noise=1))
    cli("train", rows, "-o", tmp_path / "model", "--preset", "fast")
    card = json.loads(cli("inspect", tmp_path / "model", "--json").out)
    assert (card["rows"], card["task"], card["language"], card["reranker"]) == (80, "single", "zh", None)
    assert card["label_counts"] == {"电池": 20, "通信": 20, "医疗": 20, "农机": 20}
    assert card["held_out"]["accuracy"] < 0.45


def test_a_card_names_the_backbone_without_loading_it(cli, model_folder, backbone, monkeypatch):
    monkeypatch.setattr(
        "paircore.onnx.runtime.Graph.__init__", lambda *_, **__: pytest.fail("A graph was loaded")
    )
    card = json.loads(cli("inspect", model_folder, "--json").out)
    assert (card["scorers"], card["backbone"], card["reranker"]) == (
        ["lexical", "encoder"],
        backbone,
        backbone,
    )


def test_a_model_from_names_has_no_held_out_figures(cli, write_rows, tmp_path):
    table = write_rows([{"id": "电池"}, {"id": "通信"}])
    cli("train", "--labels", table, "-o", tmp_path / "model", "--preset", "fast")
    outcome = cli("inspect", tmp_path / "model", "--report", tmp_path / "card.html")
    assert (outcome.status, "the label table alone" in outcome.out) == (0, True)
    assert "Calibration" not in (tmp_path / "card.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "does not exist"), (".", "not a model folder")])
def test_what_is_neither_a_file_nor_a_model_is_refused(cli, tmp_path, name, cause):
    outcome = cli("inspect", tmp_path / name)
    assert (outcome.status, cause in outcome.err) == (2, True)
