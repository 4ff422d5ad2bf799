import csv
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelpair.outputs.pair_sets import pair_set_output
from paircore.errors import DataError
from paircore.io.read.label_table import read_label_table
from paircore.labels import Label, LabelSet
from paircore.records import Record
from paircore.settings.schema import PairSettings, ProfileSettings
from pairgen.io.pair_sets import WRITERS, write_pair_set
from pairgen.io.reader import read_pair_set
from pairgen.sampling import Pair

FORMATS = list(WRITERS)
TOPICS = ["battery", "antenna", "engine", "vaccine", "polymer", "turbine", "camera", "bridge"]
LABELS = LabelSet(Label(f"0{number}", name=topic) for number, topic in enumerate(TOPICS))
RECORDS = [
    Record(
        f"{row:04}",
        {"text": f'{TOPICS[row % 8]} "part{row % 24}"\tno{row}é'},
        (f"0{row % 8}",),
        str(row // 2),
    )
    for row in range(96)
]


def write(folder, file_format="jsonl", records=RECORDS, labels=LABELS, **options):
    sections = ProfileSettings(), PairSettings(**options)
    with pair_set_output(Path(folder), None) as draft:
        return write_pair_set(draft, records, labels, None, *sections, seed=0, file_format=file_format)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_format_holds_the_same_pairs_and_the_summary_counts_them(tmp_path):
    sets = []
    for file_format in FORMATS:
        summary = write(tmp_path / file_format, file_format)
        pair_set = read_pair_set(tmp_path / file_format)
        for counts, split, share in ((summary.train, pair_set.train, 0.2), (summary.dev, pair_set.dev, 0.45)):
            assert counts.texts == len({pair.text_a for pair in split})
            assert counts.positives == sum(pair.label for pair in split)
            assert counts.kinds == Counter(pair.kind for pair in split)
            assert counts.positive_share == pytest.approx(share, abs=0.005)
        sets.append((list(pair_set.train), list(pair_set.dev)))
    assert sets[0] == sets[1] == sets[2]
    manifest = json.loads((tmp_path / "tsv" / "pairs.json").read_text())
    assert (manifest["format_version"], manifest["counts"]["train"]["pairs"]) == (1, len(sets[0][0]))


def test_no_dev_text_or_group_reaches_train(tmp_path):
    write(tmp_path / "first")
    quoted = next(iter(read_pair_set(tmp_path / "first").dev)).text_a
    write(tmp_path / "second", labels=LabelSet([Label("00", examples=(quoted,)), *list(LABELS)[1:]]))
    pair_set = read_pair_set(tmp_path / "second")
    in_train = {text for pair in pair_set.train for text in pair[:2]}
    dev_groups = {RECORDS[int(pair.text_id)].group for pair in pair_set.dev}
    assert quoted in in_train
    assert dev_groups
    assert in_train.isdisjoint(record.text for record in RECORDS if record.group in dev_groups)


def test_a_label_with_one_text_stays_in_train(tmp_path):
    summary = write(tmp_path / "pairs", records=RECORDS[:8], dev_share=0.5)
    assert (summary.train.texts, summary.dev.texts) == (8, 0)


@pytest.mark.parametrize("file_format", FORMATS)
def test_dev_may_be_empty(tmp_path, file_format):
    write(tmp_path / "pairs", file_format, dev_share=0)
    assert list(read_pair_set(tmp_path / "pairs").dev) == []


def test_the_label_table_holds_the_profiles_used(tmp_path):
    write(tmp_path / "pairs")
    labels = read_label_table(tmp_path / "pairs" / "labels.csv")
    assert [(label.id, label.keywords[0]) for label in labels] == list(zip(LABELS.ids, TOPICS, strict=True))
    examples = {pair.text_b for pair in read_pair_set(tmp_path / "pairs").train if pair.kind == "example"}
    assert examples == {example for label in labels for example in label.examples}


@pytest.mark.slow
def test_another_process_writes_the_same_bytes(tmp_path):
    script = "import runpy, sys; test = runpy.run_path(sys.argv[1])\n"
    script += "for name in test['FORMATS']: test['write'](f'{sys.argv[2]}/{name}', name)"
    (tmp_path / "other").mkdir()
    command = [sys.executable, "-c", script, __file__, tmp_path / "other"]
    subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    for file_format in FORMATS:
        write(tmp_path / file_format, file_format)
        assert contents(tmp_path / file_format) == contents(tmp_path / "other" / file_format)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": ["cooccurring"]}, "No negative pair"),
        ({"records": RECORDS[:8], "labels": LabelSet(map(Label, LABELS.ids))}, "No text can be paired"),
    ],
)
def test_a_useless_set_is_refused_and_the_old_one_kept(tmp_path, options, message):
    write(tmp_path / "pairs")
    before = contents(tmp_path / "pairs")
    with pytest.raises(DataError, match=message):
        write(tmp_path / "pairs", **options)
    assert contents(tmp_path / "pairs") == before


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text("a电=-@\"'\\,; \t\n\u2028", min_size=1).map(str.strip).filter(bool), st.sampled_from(FORMATS))
def test_any_text_survives_the_round_trip(tmp_path_factory, text, file_format):
    folder = tmp_path_factory.mktemp("pairs")
    pairs = [Pair(text, text * 2, 1, "007", "-1", "name"), Pair("NA", text, 0, "", "00", "example")]
    WRITERS[file_format](folder / f"train.{file_format}", rows=pairs)
    assert list(read_pair_set(folder).train) == pairs


def test_no_tsv_cell_starts_a_formula(tmp_path):
    WRITERS["tsv"](tmp_path / "train.tsv", rows=[Pair("=1+1", "@SUM(A1)", 1, "+1", "-1", "name")])
    with (tmp_path / "train.tsv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file, delimiter="\t"))[1] == ["'=1+1", "'@SUM(A1)", "1", "'+1", "-1", "name"]


def test_a_csv_from_excel_is_enough(tmp_path):
    lines = "label;text_a;text_b;note\r\nTRUE;一种锂电池;电池;checked\r\n;;;\r\n0;一种天线;电池;\r\n"
    (tmp_path / "train.csv").write_bytes(lines.encode("gbk"))
    pair_set = read_pair_set(tmp_path)
    assert [pair[:3] for pair in pair_set.train] == [("一种锂电池", "电池", 1), ("一种天线", "电池", 0)]
    assert list(pair_set.dev) == []


GOOD = "text_a,text_b,label\na,b,1\n"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no training pairs"),
        ({"train.jsonl": ""}, r"train\.jsonl"),
        ({"train.csv": "text_a,text_b,label\n"}, r"train\.csv"),
        ({"train.csv": GOOD + "a,c,maybe\n"}, r"train\.csv, line 3: `label` is 'maybe'"),
        ({"train.csv": GOOD + "a,,1\n"}, "line 3: `text_b` is missing"),
        ({"train.csv": "text_a,text_b\na,b\n"}, "`label` is missing"),
        ({"train.csv": GOOD, "train.tsv": GOOD}, "both train.csv and train.tsv"),
        ({"train.csv": GOOD, "pairs.json": '{"format_version": 2}'}, "Upgrade labelpair"),
        ({"train.csv": GOOD, "pairs.json": "{"}, "damaged"),
    ],
)
def test_a_bad_folder_is_explained(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=message):
        list(read_pair_set(tmp_path).train)


@pytest.mark.slow
def test_sentence_transformers_trains_on_the_files(tmp_path):
    import torch
    from datasets import Dataset
    from sentence_transformers.cross_encoder import (
        CrossEncoder,
        CrossEncoderTrainer,
        CrossEncoderTrainingArguments,
    )
    from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    for file_format in FORMATS:
        write(tmp_path / file_format, file_format)
    cache = str(tmp_path / "cache")
    datasets = [
        Dataset.from_json(str(tmp_path / "jsonl" / "train.jsonl"), cache_dir=cache),
        Dataset.from_csv(str(tmp_path / "tsv" / "train.tsv"), cache_dir=cache, delimiter="\t"),
        Dataset.from_parquet(str(tmp_path / "parquet" / "train.parquet"), cache_dir=cache),
    ]
    datasets = [dataset.select_columns(["text_a", "text_b", "label"]) for dataset in datasets]
    assert datasets[0][:] == datasets[1][:] == datasets[2][:]

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *TOPICS]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(
        tmp_path / "bert"
    )
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(tokens), num_labels=1, **sizes)
    BertForSequenceClassification(config).save_pretrained(tmp_path / "bert")
    model = CrossEncoder(str(tmp_path / "bert"), device="cpu", local_files_only=True)
    arguments = CrossEncoderTrainingArguments(
        str(tmp_path / "run"),
        max_steps=20,
        learning_rate=0.03,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    loss = BinaryCrossEntropyLoss(model)
    CrossEncoderTrainer(model, arguments, train_dataset=datasets[0], loss=loss).train()
    # From an even guess, it learns at least that most pairs are negative.
    assert model.predict([("battery", "engine")])[0] < 0.4
