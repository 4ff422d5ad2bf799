import numpy as np
import pytest

import labelpair
from paircascade.storage.load import load_cascade
from paircore.io.read.records import read_records
from paircore.onnx.runtime import choose_device
from paircore.store.model_folder import ModelFolder
from tests.tiny import multi_label_rows, save_backbone, single_label_rows

pytestmark = pytest.mark.skipif(choose_device("auto") != "cuda", reason="needs a GPU")

RECORDS = list(read_records(single_label_rows(700, seed=1, noise=0.5)))


def probabilities(folder, device, **options):
    cascade = load_cascade(ModelFolder(folder), device, **options)
    return cascade.probabilities(cascade.score(RECORDS, "always"))


@pytest.mark.parametrize("bulk", [False, True])
def test_a_model_trained_on_the_cpu_gives_the_same_probabilities_on_the_gpu(model_folder, bulk):
    on_cpu = probabilities(model_folder, "cpu", precision="float16")
    assert np.median(np.abs(probabilities(model_folder, "cuda", bulk=bulk) - on_cpu).max(axis=1)) < 0.002


def test_keys_and_values_stay_on_the_device(model_folder):
    (encoded_batch,) = load_cascade(ModelFolder(model_folder), "cuda").encoder.passes(["锂极"])
    assert {value.device_name() for value in encoded_batch.memory.values()} == {"cuda"}


@pytest.mark.parametrize(
    ("architecture", "rows", "precision"),
    [
        ("bert", single_label_rows, "float16"),
        ("bert", multi_label_rows, "float32"),
        ("mpnet", single_label_rows, "float16"),
    ],
)
def test_a_model_trained_on_the_gpu_labels_well_on_both_devices(tmp_path, architecture, rows, precision):
    backbone, config = save_backbone(tmp_path / "backbone", architecture), {"export": {"gpu": precision}}
    labelpair.train(rows(120), backbone=backbone, config=config, device="cuda").save(tmp_path / "model")
    for device in ("cuda", "cpu"):
        report = labelpair.load(tmp_path / "model", device=device).evaluate(rows(60, seed=1))
        assert report["stages"]["rerank"]["micro_f1"] > 0.9
