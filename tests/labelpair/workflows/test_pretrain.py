import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

import labelpair
from pairtrain.backbones.loading import load_backbone
from pairtrain.pretraining.language_model import LanguageModel
from tests.tiny import save_backbone, single_label_rows

pytestmark = pytest.mark.slow

TEXTS = [{"text": row["text"]} for row in single_label_rows(120)]


@pytest.fixture
def pretrain(cli, write_rows, backbone, tmp_path):
    def run(*options, rows=TEXTS, output="out", start=backbone):
        usual = ("--backbone", start, "--device", "cpu", "--learning-rate", 0.003, "--json")
        return cli("pretrain", write_rows(rows), "-o", tmp_path / output, *usual, *options)

    return run


@pytest.fixture
def stop_at(monkeypatch):
    """Raises in the given training step, once."""

    def arrange(step, error):
        real, calls = LanguageModel.loss, iter(range(1, 10_000))

        def loss(self, batch, *, simcse):
            if self.model.training and next(calls) == step:
                raise error
            return real(self, batch, simcse=simcse)

        monkeypatch.setattr(LanguageModel, "loss", loss)

    return arrange


def same_weights(first, second):
    first, second = (load_file(folder / "model.safetensors") for folder in (first, second))
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def test_the_loss_falls_and_the_folder_is_a_backbone_with_the_old_head(pretrain, backbone, tmp_path):
    report = json.loads(pretrain("--steps", 40).out)
    assert (report["steps"], report["loss"]) == (40, "masked_tokens")
    assert report["loss_after"] < report["loss_before"] - 0.3
    old, new = load_backbone(backbone), load_backbone(str(tmp_path / "out"))
    assert new.fills_masks
    assert new.tokens.encode(["LED电池"], 9) == old.tokens.encode(["led电池"], 9)
    torch.testing.assert_close(new.head.state_dict(), old.head.state_dict(), rtol=0, atol=0)
    assert not torch.equal(new.encoder.stack[0].query.weight, old.encoder.stack[0].query.weight)
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".json", ".safetensors"}
    model = labelpair.train(single_label_rows(40), backbone=tmp_path / "out", device="cpu")
    assert model.predict(["锂极液充放芯"])[0].labels == ["电池"]


@pytest.mark.parametrize("architecture", ["ernie", "roberta", "bert-encoder", "mpnet"])
def test_other_backbones_keep_their_kind_and_gain_no_random_heads(pretrain, tmp_path, architecture):
    start = save_backbone(tmp_path / "start", architecture)
    outcome = pretrain("--steps", 30, start=start)
    report, fills_masks = json.loads(outcome.out), architecture in ("ernie", "roberta")
    assert report["loss_after"] < report["loss_before"]
    assert load_backbone(str(tmp_path / "out")).fills_masks == fills_masks
    assert ("SimCSE alone" in outcome.err) == (report["loss"] == "simcse") == (not fills_masks)
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("start", "out"))
    assert len(after) == len(before)


def test_a_sentence_encoder_is_not_turned_into_a_masked_language_model(pretrain, backbone, tmp_path):
    start = shutil.copytree(backbone, tmp_path / "start")
    (start / "modules.json").write_text("[]")
    assert json.loads(pretrain("--steps", 2, start=start).out)["loss"] == "simcse"
    assert not load_backbone(str(tmp_path / "out")).fills_masks


def test_simcse_changes_what_is_learnt_but_not_what_is_measured(pretrain, tmp_path):
    plain = json.loads(pretrain("--steps", 3).out)
    both = json.loads(pretrain("--steps", 3, "--simcse", output="both").out)
    assert plain["loss_before"] == both["loss_before"]
    assert not same_weights(tmp_path / "out", tmp_path / "both")


def test_the_nearest_bound_ends_the_run(pretrain):
    assert json.loads(pretrain("--minutes", 1e-9, "--steps", 50).out)["steps"] == 1
    assert json.loads(pretrain("--minutes", 60, "--steps", 3, output="steps").out)["steps"] == 3
    assert json.loads(pretrain(rows=TEXTS[:20], output="usual").out)["passes"] == 5


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(pretrain, stop_at, cli, tmp_path):
    whole = json.loads(pretrain("--steps", 20, output="whole").out)
    stop_at(17, SystemExit(143))
    assert pretrain("--steps", 20).status == 143
    with pytest.raises(labelpair.ModelError, match="unfinished"):
        load_backbone(str(tmp_path / "out"))
    resumed = pretrain("--steps", 20)
    assert "Resuming after step 16" in resumed.err
    assert json.loads(resumed.out) | {"minutes": 0} == whole | {"minutes": 0}
    assert same_weights(tmp_path / "out", tmp_path / "whole")
    again = pretrain("--steps", 20)
    assert "already holds" in again.err
    assert again.out == resumed.out


def test_a_run_that_dies_unwarned_resumes_from_its_last_save(pretrain, stop_at, monkeypatch, tmp_path):
    monkeypatch.setattr("pairtrain.pretraining.pretrainer._LEAST_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr("pairtrain.pretraining.pretrainer._MOST_TIME_ON_SAVES", 1)
    stop_at(4, OSError())
    with pytest.raises(OSError):
        pretrain("--steps", 6)
    (tmp_path / "out/.partial-files").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "Resuming after step 3" in pretrain("--steps", 6).err
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert "notes.txt" in left
    assert not left & {".partial-files", "checkpoint.safetensors"}


def test_a_changed_job_is_refused_and_the_checkpoint_stays(pretrain, stop_at, tmp_path):
    stop_at(3, SystemExit(143))
    pretrain("--steps", 6)
    other = save_backbone(tmp_path / "other", spread=0.2)
    for outcome, cause in (
        (pretrain("--steps", 7), "--steps"),
        (pretrain("--steps", 6, "--simcse"), "--simcse"),
        (pretrain("--steps", 6, rows=TEXTS[1:]), "its texts"),
        (pretrain("--steps", 6, start=other), "--backbone"),
    ):
        assert outcome.status == 2
        assert f"unfinished run that differs in {cause}." in outcome.err
    assert "Resuming after step 2" in pretrain("--steps", 6).err
    assert "a finished run that differs in --steps" in pretrain("--steps", 7).err


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("checkpoint.safetensors", lambda data: data[:-100]),
        ("checkpoint.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        ("checkpoint.safetensors", lambda data: b""),
        ("pretraining.json", lambda data: b"[]"),
    ],
)
def test_a_damaged_file_is_named(pretrain, stop_at, tmp_path, name, damage):
    stop_at(3, SystemExit(143))
    pretrain("--steps", 6)
    path = tmp_path / "out" / name
    path.write_bytes(damage(path.read_bytes()))
    outcome = pretrain("--steps", 6)
    assert outcome.status == 2
    assert f"{name} is damaged" in outcome.err


@pytest.mark.parametrize(
    ("options", "rows", "cause"),
    [
        ((), [{"text": "电池"}, {"text": ""}] * 20, "at least 10 distinct texts"),
        (("--minutes", "nan"), TEXTS, "--minutes can't be nan"),
        (("--minutes", 0), TEXTS, "--minutes can't be 0"),
        (("--learning-rate", 0), TEXTS, "--learning-rate can't be 0"),
        (("--group-col", "case"), [row | {"case": "a"} for row in TEXTS], "one group"),
    ],
)
def test_bad_input_writes_nothing(pretrain, tmp_path, options, rows, cause):
    outcome = pretrain(*options, rows=rows)
    assert outcome.status == 2
    assert cause in outcome.err
    assert not (tmp_path / "out").exists()


def test_too_many_texts_are_refused(pretrain, monkeypatch):
    monkeypatch.setattr("labelpair.workflows.pretrain.MAX_TEXTS", 50)
    assert "past the limit of 50 texts" in pretrain().err


def test_a_cross_encoder_and_a_folder_in_other_use_are_refused(pretrain, tmp_path):
    start = save_backbone(tmp_path / "start", "bert-cross")
    assert "is a cross-encoder" in pretrain(start=start).err
    assert "Won't replace" in pretrain(output="start").err
