"""Writes the files of this folder. Run it with commit 41fbde2 only: see README.md."""

import csv
import json
import os
import random
import shutil
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

import openpyxl
import torch
import transformers

import labelpair
from labelpair.cli import main
from serve.bulk.checkpoint import Checkpoint

HERE = Path(__file__).parent.absolute()
COLUMNS = ["公开（公告）号", "名称", "摘要", "申请（专利权）人"]
QUERY, DOCUMENTS = "锂离子电池", ["硅碳负极及其制备方法", "一种人工湿地", "微创吻合器"]
VIEWS = """\
[[views]]
template = "{title}"
max_tokens = 20

[[classifiers]]
head = "prototype"
folds = 2
epochs = 30
learning_rate = 0.005

[rerank]
enabled = false
"""


def run(command, status=0):
    sys.argv = ["labelpair", *command.split()]
    try:
        main()
    except SystemExit as stop:
        assert stop.code == status, command


def write_csv(name, header, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_inputs():
    for name in ("export.csv", "labels.csv"):
        shutil.copyfile(HERE.parent / "inputs" / name, name)
    with Path("export.csv").open(encoding="utf-8-sig") as file:
        tagged = [row for row in csv.DictReader(file) if row["分类"]]
    rng, pairs = random.Random(0), [(a, b) for a, b in product(tagged, tagged) if a is not b]
    rng.shuffle(pairs)
    alike = [(a, b) for a, b in pairs if a["分类"] == b["分类"]]

    def mixed(prefix, chosen, length):
        return [
            [f"{prefix}{at}", a["名称"][-length:], b["摘要"][rng.randrange(12) :][:length], a[COLUMNS[3]]]
            for at, (a, b) in enumerate(chosen)
        ]

    # Texts this short leave a model in doubt, so that a pool helps and no score is simply 0 or 1.
    short = zip(mixed("S", zip(tagged, tagged, strict=True), 4), tagged, strict=True)
    write_csv("short.csv", [*COLUMNS, "分类"], [[*cells, row["分类"]] for cells, row in short])
    write_csv("pool.csv", COLUMNS, mixed("P", alike[:90], 20))
    foreign = ["F0", "猫砂盆", "猫离开后盆体翻转。", ""]
    new = [*mixed("N", alike[90:96], 40), *mixed("X", pairs[:8], 7), *mixed("Y", pairs[8:16], 2), foreign]
    write_csv("new.csv", COLUMNS, new)
    write_csv(
        "multi.csv",
        ["text", "labels"],
        [[a["名称"] + b["摘要"], "; ".join(sorted({a["分类"], b["分类"]}))] for a, b in pairs[16:76]],
    )
    # Each is a little longer than one part of its job.
    write_csv("many.csv", ["id", "名称"], [[f"M{at}", tagged[at % 48]["名称"]] for at in range(2060)])
    book = openpyxl.Workbook()
    book.active.append(["id", "名称", "年份"])
    for at in range(520):
        book.active.append([f"W{at}", tagged[at % 48]["名称"], 2000 + at % 25])
    book.save("many.xlsx")
    Path("pairs.toml").write_text("[profiles]\nexamples = 1\nkeywords = 2\n", encoding="utf-8")
    Path("views.toml").write_text(VIEWS, encoding="utf-8")


def write_backbone():
    """Random weights, scaled so that a text's characters reach the masks of the prompt."""
    text = "".join(Path(name).read_text(encoding="utf-8-sig") for name in ("export.csv", "labels.csv"))
    common = sorted(each for each in set(text) if text.count(each) > 2 and not each.isspace())
    words = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *common]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained("backbone")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    model = transformers.BertForPreTraining(
        transformers.BertConfig(
            vocab_size=len(words), pad_token_id=1, max_position_embeddings=160, initializer_range=0.1, **sizes
        )
    )
    model.bert.embeddings.word_embeddings.weight.data *= 4
    for layer in model.bert.encoder.layer:
        layer.attention.self.value.weight.data *= 4
    model.save_pretrained("backbone")


def write_models():
    run("train export.csv --labels labels.csv --preset fast -o models/fast")
    run("labels rename models/fast 光伏 太阳能")
    run("train multi.csv --label-sep ; --preset fast -o models/multi-label")
    run("train --labels labels.csv --preset fast -o models/zero-shot")
    tiny = "--backbone backbone --device cpu"
    run(f"train short.csv --unlabeled pool.csv {tiny} -o models/pool")
    run(f"train short.csv --config views.toml {tiny} -o models/classifier")
    run("pairs short.csv --labels labels.csv --config pairs.toml -o pairs")


def write_predictions():
    Path("predictions").mkdir()
    for folder in sorted(Path("models").iterdir()):
        model, ways = labelpair.load(folder, device="cpu"), [{}]
        ways += [{"precision": 0.8}] * (folder.name != "zero-shot")
        ways += [{"rerank": "always"}] * (folder.name == "pool")
        for options in ways:
            name = "-".join([folder.name, *(f"{key}-{value}" for key, value in options.items())])
            rows = (each.to_dict() for each in model.predict("new.csv", **options))
            lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            Path(f"predictions/{name}.jsonl").write_text(lines, encoding="utf-8")
    matches = labelpair.load("models/pool", device="cpu").rerank(QUERY, DOCUMENTS)
    scores = [match.score for match in sorted(matches, key=lambda match: match.index)]
    reranked = json.dumps({"query": QUERY, "documents": DOCUMENTS, "scores": scores}, ensure_ascii=False)
    Path("predictions/rerank.json").write_text(reranked + "\n", encoding="utf-8")


def fill_in(name, column, answers):
    """`answers` are by the row's number in the sheet."""
    book = openpyxl.load_workbook(name)
    sheet = book.worksheets[0]
    place = [cell.value for cell in sheet[1]].index(column) + 1
    for row, answer in answers.items():
        sheet.cell(row, place, answer)
    book.save(name)


def write_sheets():
    run("predict models/fast export.csv --keep-columns -o tagged.xlsx")
    fill_in("tagged.xlsx", "labelpair_correction", {2: "太阳能", 3: "(ok)", 73: "诊断设备"})
    run("suggest models/fast new.csv -n 4 -o suggested.xlsx")
    fill_in("suggested.xlsx", "label", {2: "电池", 3: "太阳能", 5: "废气治理"})


def write_jobs():
    """Each is run once to its end, and once until Ctrl+C after its first part."""
    save = Checkpoint.save

    def save_and_stop(checkpoint, part):
        save(checkpoint, part)
        raise KeyboardInterrupt

    for command, name in (
        ("predict models/fast many.csv", "plain.csv"),
        ("predict models/pool many.xlsx --keep-columns --device cpu", "kept.xlsx"),
    ):
        run(f"{command} -o predictions/{name}")
        with patch.object(Checkpoint, "save", save_and_stop):
            run(f"{command} -o jobs/{name}", status=130)


if __name__ == "__main__":
    os.chdir(HERE)
    for folder in ("backbone", "models", "pairs", "predictions", "jobs"):
        shutil.rmtree(folder, ignore_errors=True)
    for sheet in ("tagged.xlsx", "suggested.xlsx"):
        Path(sheet).unlink(missing_ok=True)
    for step in (write_inputs, write_backbone, write_models, write_predictions, write_sheets, write_jobs):
        step()
