import pytest
import torch
from safetensors.torch import save_file

from paircore.errors import ModelError, SetupError
from pairtrain.checkpoint import Checkpoint

TENSORS = {
    "0.weight": torch.arange(6.0).reshape(2, 3),
    "0.step": torch.tensor(4.0),
    "seen": torch.tensor([True, False]),
    "none": torch.zeros(0),
}


def test_tensors_and_values_come_back(tmp_path):
    checkpoint = Checkpoint(tmp_path / "run").part("reranker")
    assert checkpoint.load() == ({}, {})
    checkpoint.save(TENSORS, {"steps": 4})
    torch.testing.assert_close(checkpoint.load(), (TENSORS, {"steps": 4}))
    assert [each.name for each in tmp_path.iterdir()] == ["run-reranker"]


def test_one_changed_bit_is_noticed(tmp_path):
    Checkpoint(tmp_path / "run").save(TENSORS)
    data = (tmp_path / "run").read_bytes()
    (tmp_path / "run").write_bytes(data[:-5] + bytes([data[-5] ^ 1]) + data[-4:])
    with pytest.raises(ModelError, match="damaged: it does not match its checksum"):
        Checkpoint(tmp_path / "run").load()


def test_the_two_kinds_that_the_release_wrote_are_read(tmp_path):
    tensors = {"0.weight": TENSORS["0.weight"]}
    save_file(tensors, tmp_path / "tuning")
    torch.testing.assert_close(Checkpoint(tmp_path / "tuning").load(), (tensors, {}))
    save_file(tensors, tmp_path / "pretraining", {"values": '{"steps": 4}', "checksum": "245455535"})
    torch.testing.assert_close(Checkpoint(tmp_path / "pretraining").load(), (tensors, {"steps": 4}))


def test_a_failed_write_is_explained_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    checkpoint = Checkpoint(tmp_path / "run")
    checkpoint.save(TENSORS, {"steps": 4})
    monkeypatch.setattr("pairtrain.checkpoint.save_file", lambda own, path, _: save_file(own, path / "a/b"))
    with pytest.raises(SetupError, match="free space"):
        checkpoint.save(TENSORS, {"steps": 5})
    assert checkpoint.load()[1] == {"steps": 4}
