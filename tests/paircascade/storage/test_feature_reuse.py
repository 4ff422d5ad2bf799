"""Which stored features a following model takes over."""

import shutil

import numpy as np
import pytest
import torch
import transformers

import labelpair
from paircascade.storage.features import FEATURE_SOURCES, FolderFeatures
from paircascade.storage.save import read_training_rows
from paircascade.training.feature_extractor import FeatureExtractor
from paircore.onnx.text_encoder import TextEncoder
from paircore.progress import SILENT
from paircore.records import Record
from paircore.settings.loading import load_settings
from paircore.store.model_folder import ModelFolder, seal
from pairtrain.backbones.loading import load_backbone
from tests.tiny import single_label_rows

TITLES, ABSTRACTS = (
    {"template": "{title}"},
    {"template": "{abstract}", "prompt": "[MASK][MASK]", "windows": 2},
)
CONFIG = {"rerank": {"enabled": False}, "export": {"cpu": "float32"}, "views": [TITLES, ABSTRACTS]}


@pytest.fixture(scope="module")
def earlier(backbone, tmp_path_factory):
    rows = [
        {"title": row["text"][:4], "abstract": row["text"][4:], "label": row["label"]}
        for row in single_label_rows(24)
    ]
    path = tmp_path_factory.mktemp("earlier") / "model"
    labelpair.train(rows, backbone=backbone, config=CONFIG, device="cpu").save(path)
    return ModelFolder(path)


@pytest.fixture
def follow(earlier, backbone, tmp_path, monkeypatch):
    def texts_encoded(folder=earlier, name=backbone, **changes):
        """For each stored row, after checking that the features are those of a fresh start."""
        rows, read, counts = read_training_rows(folder), TextEncoder.map_batches, []
        settings = load_settings(CONFIG | changes, backbone=name).model_copy(update={"language": "zh"})
        fresh, extractor = (
            FeatureExtractor(tmp_path, rows, settings, "cpu", SILENT, portable=False) for _ in range(2)
        )
        expected = fresh.features(rows, SILENT)
        extractor.adopt_features(folder)
        monkeypatch.setattr(
            TextEncoder,
            "map_batches",
            lambda self, some, then: counts.append(len(some)) or read(self, some, then),
        )
        np.testing.assert_allclose(extractor.features(rows, SILENT), expected, atol=1e-5)
        return sum(counts) / len(rows)

    return texts_encoded


def test_the_encoder_and_each_view_reuse_their_own_columns(follow):
    assert follow(views=[ABSTRACTS, TITLES]) == 0


def test_only_a_changed_view_is_encoded_again(follow):
    assert follow(views=[TITLES, ABSTRACTS | {"prompt": "[MASK]关[MASK]"}]) == 1


def test_the_same_weights_in_another_folder_are_the_same_backbone(follow, backbone, tmp_path):
    assert follow(name=str(shutil.copytree(backbone, tmp_path / "moved"))) == 0


def test_slightly_changed_weights_are_another_backbone(follow, backbone, tmp_path):
    model = transformers.BertForPreTraining.from_pretrained(backbone)
    with torch.no_grad():
        model.bert.encoder.layer[1].output.dense.weight.mul_(1.01)
    model.save_pretrained(shutil.copytree(backbone, tmp_path / "pretrained"))
    assert follow(name=str(tmp_path / "pretrained"), views=[]) == 1


def test_the_tokenizer_is_part_of_the_checksum(backbone, tmp_path):
    vocabulary = transformers.AutoTokenizer.from_pretrained(backbone).get_vocab()
    vocabulary["锂"], vocabulary["极"] = vocabulary["极"], vocabulary["锂"]
    other = shutil.copytree(backbone, tmp_path / "other")
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(other)
    assert load_backbone(str(other)).checksum != load_backbone(backbone).checksum


@pytest.mark.parametrize("change", [{"export": {"cpu": "int8"}}, {"encoder": {"max_tokens": 16}}])
def test_another_precision_or_format_is_encoded_again(follow, change):
    assert follow(views=[], **change) == 1


def test_a_model_that_records_no_source_is_encoded_again(follow, earlier, tmp_path):
    copy = shutil.copytree(earlier.path, tmp_path / "copy")
    seal(copy, {key: value for key, value in earlier.manifest.items() if key != FEATURE_SOURCES})
    assert follow(ModelFolder(copy), views=[]) == 1


def test_the_same_text_in_other_fields_has_view_features_of_its_own(earlier):
    row = read_training_rows(earlier)[0]
    moved = Record("", {"title": "", "abstract": f"{row.fields['title']}。{row.fields['abstract']}"})
    stored, other = FolderFeatures(earlier, "cpu").features([row, moved], SILENT)
    width = earlier.manifest[FEATURE_SOURCES][0]["width"]
    np.testing.assert_allclose(other[:width], stored[:width], atol=1e-5)
    assert np.abs(other[width:] - stored[width:]).max() > 0.1
