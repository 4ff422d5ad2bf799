import random

import numpy as np
import pytest

import labelpair
from labelpair_recall.features.views import read_features
from paircascade.storage.load import load_cascade
from paircascade.storage.save import read_training_rows
from paircore.onnx.text_encoder import TextFormat
from paircore.store.model_folder import ModelFolder
from pairtrain.backbones.loading import load_backbone
from tests.tiny import FILLER, save_backbone, single_label_rows


@pytest.fixture(scope="module")
def viewed(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    views = [
        {"template": "{phrases}。{effect}", "max_tokens": 20, "windows": 3},
        {"template": "{english}", "backbone": save_backbone(folder / "mpnet", "mpnet")},
    ]
    rows = [
        row | {"english": " ".join(f"abcd{at}"[at % 4 :])} for at, row in enumerate(single_label_rows(60))
    ]
    config = {"views": views, "rerank": {"epochs": 1}}
    model = labelpair.train(
        rows, backbone=backbone, config=config, text_col=["text", "english"], device="cpu"
    )
    model.save(folder / "model")
    return ModelFolder(folder / "model")


def test_windows_reach_from_a_texts_start_to_its_end(backbone):
    tokens, rng = load_backbone(backbone).tokens, random.Random(0)
    text_format = TextFormat(tokens, "这[MASK]", 16)
    texts = ["".join(rng.choices(FILLER, k=length)) for length in range(60)]
    sequences, owners = text_format.windows(texts, 3)
    for row, ids in enumerate(tokens.encode(texts, 100)):
        own = [sequence[3:-1] for sequence, owner in zip(sequences, owners, strict=True) if owner == row]
        assert len(own) == np.clip(-(-len(ids) // 12), 1, 3)
        assert (own[0], own[-1]) == (ids[:12], ids[-12:])
    assert text_format.windows(texts, 1)[0] == text_format.sequences(texts)


def test_a_loaded_model_reads_its_views_as_training_did(viewed):
    cascade, rows = load_cascade(viewed, "cpu", bulk=True), read_training_rows(viewed)
    found = read_features(cascade.encoder, cascade.views, rows, lambda _: None)
    assert found.shape == (60, 96 + 96 + 32)
    assert found == pytest.approx(cascade.recall.scorers[1].features[:60], abs=1e-5)
    assert cascade.score(rows, "never").recalled == pytest.approx(
        cascade.recall.probabilities(rows, found), abs=1e-5
    )
    # The first view shares the encoder's graph.
    assert sorted(name for name in viewed.names if name.startswith("view") and "int8" in name) == [
        "view-2.int8.onnx"
    ]


def test_labels_can_be_added_and_rows_suggested_with_views(viewed, tmp_path, cli, write_rows):
    examples = write_rows(
        [{"text": f"这是关内容{number}", "english": "x y z", "label": "风"} for number in range(6)]
    )
    assert cli("labels", "add", viewed.path, "--examples", examples, "-o", tmp_path / "more").status == 0
    (found,) = labelpair.load(tmp_path / "more").predict([{"text": "这是关内容9", "english": "x y z"}])
    assert found.labels == ["风"]
    pool = write_rows([{"text": f"锂极{number}", "english": "a"} for number in range(6)], "pool.jsonl")
    assert cli("suggest", viewed.path, pool, "-n", 2, "-o", tmp_path / "next.csv").status == 0
    assert len((tmp_path / "next.csv").read_text().splitlines()) == 3
