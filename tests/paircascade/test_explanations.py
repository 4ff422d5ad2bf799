"""The evidence for a label."""

from paircore.io.read.tables import read_rows


def test_a_model_from_names_alone_gives_its_keywords(cli, write_rows, tmp_path):
    table = write_rows([{"id": "电池", "keywords": "锂"}, {"id": "通信", "keywords": "基站"}], "labels.jsonl")
    model, sheet = tmp_path / "model", tmp_path / "sheet.csv"
    assert cli("train", "--labels", table, "--preset", "fast", "-o", model).status == 0
    assert cli("predict", model, write_rows([{"text": "锂电池"}]), "-o", sheet, "--keep-columns").status == 0
    assert next(read_rows(sheet)).cells["labelpair_evidence"].endswith(". Keywords: 锂.")
