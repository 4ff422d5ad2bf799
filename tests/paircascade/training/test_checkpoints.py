import numpy as np
import pytest
import torch

from paircascade.storage.save import HELD_OUT
from paircore.errors import ModelError, SetupError
from paircore.store.model_folder import ModelFolder
from pairtrain.loop import Trainer, enough_memory
from tests.tiny import single_label_rows

pytestmark = pytest.mark.slow

SETTINGS = """
[[classifiers]]
folds = 2
max_steps = 6
ghm = true
mixup = 0.25
memory_bank = 1
lfme = true
[rerank]
epochs = 2
"""


class Killed(BaseException):
    pass


@pytest.fixture
def job(tmp_path, backbone, write_rows, cli, monkeypatch):
    """Runs `train` with a checkpoint at every step, and gives the number of steps that it took."""
    (tmp_path / "settings.toml").write_text(SETTINGS)
    rows = write_rows([row for at, row in enumerate(single_label_rows(80)) if at % 4 < 2 or at < 32])
    monkeypatch.setattr("pairtrain.loop.CHECKPOINT_SECONDS", 0)
    real = Trainer._step

    def run(name, *options, killed_at=None):
        steps = []

        def step(self, *arguments):
            if len(steps) == killed_at:
                raise Killed
            steps.append(real(self, *arguments))

        monkeypatch.setattr(Trainer, "_step", step)
        settings = "--config", tmp_path / "settings.toml", "--backbone", backbone, "--device", "cpu"
        assert cli("train", rows, "-o", tmp_path / name, *settings, *options).status == 0
        return len(steps)

    return run


@pytest.mark.parametrize("folds", [1, 2])
def test_a_killed_training_goes_on_and_ends_as_an_unbroken_one(job, tmp_path, folds):
    (tmp_path / "settings.toml").write_text(f"{SETTINGS}folds = {folds}")
    total = job("unbroken")
    kills = [9, 7, total - 17]  # In an expert, in a student, and after a reranker's validation.
    for steps in kills:
        with pytest.raises(Killed):
            job("model", killed_at=steps)
    assert job("model") == total - sum(kills)
    ours, theirs = (ModelFolder(tmp_path / name) for name in ("model", "unbroken"))
    for name in (HELD_OUT, "reranker.tuned.safetensors"):
        for key, expected in theirs.arrays(name).items():
            np.testing.assert_allclose(ours.arrays(name)[key], expected, atol=1e-5, err_msg=key)
    assert not list(tmp_path.glob("*.checkpoints"))


@pytest.mark.parametrize("change", ["seed", "damage"])
def test_a_stale_or_damaged_checkpoint_is_not_used(job, tmp_path, change):
    with pytest.raises(Killed):
        job("model", killed_at=3)
    (saved,) = (tmp_path / "model.checkpoints").iterdir()
    (tmp_path / "model.checkpoints/notes.txt").write_text("mine")
    if change == "damage":
        saved.write_bytes(saved.read_bytes()[:-9])
    options = ["--seed", 1] * (change == "seed")
    assert job("model", *options) == job("unbroken", *options)
    assert [each.name for each in (tmp_path / "model.checkpoints").iterdir()] == ["notes.txt"]


def test_a_short_tuning_of_the_reranker_writes_no_checkpoint(job, tmp_path, monkeypatch):
    (tmp_path / "settings.toml").write_text("[rerank]\nepochs = 2\nfolds = 1")
    saved = []
    monkeypatch.setattr("pairtrain.checkpoint.Checkpoint.save", lambda _, tensors: saved.append(tensors))
    assert job("at-every-step") == len(saved) > 0
    saved.clear()
    monkeypatch.setattr("pairtrain.loop.CHECKPOINT_SECONDS", 3600)
    assert job("model") > 0 and not saved


def test_too_little_memory_and_a_loss_that_is_no_number_are_explained():
    with pytest.raises(SetupError, match=r"too little memory to train\. Close"), enough_memory("Close it."):
        torch.empty(2**50)
    with pytest.raises(RuntimeError, match="size"), enough_memory(""):
        torch.zeros(2) + torch.zeros(3)
    model = torch.nn.Linear(1, 1)
    with pytest.raises(ModelError, match="not a number"):
        Trainer(model, torch.device("cpu"), 1, 0.1).run([0], lambda _: model.bias.sum() * np.nan, print)
