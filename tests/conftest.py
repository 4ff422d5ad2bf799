import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import typer

os.environ["HF_HUB_OFFLINE"] = "1"
# No test may depend on the models that this machine has cached.
os.environ["HF_HUB_CACHE"] = str(Path(__file__).parent / "no-cache")

import labelpair
from labelpair.cli import main
from tests.edits import snapshot
from tests.tiny import save_backbone, single_label_rows

INPUTS = Path(__file__).parent / "inputs"

# Each full collection walks all of torch and transformers, which by default takes a tenth of the time.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    """Typer would build all its commands for every command line, and every file would wait for the disk."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("typer.main.get_command", cache(typer.main.get_command))
        patch.setattr("os.fsync", lambda _: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Work in a copy of tests/inputs."""
    monkeypatch.chdir(shutil.copytree(INPUTS, tmp_path / "inputs"))


@pytest.fixture
def run(cli):
    """A command line that must succeed."""

    def succeed(line):
        outcome = cli(*line.split())
        assert outcome.status == 0, outcome.err
        return outcome

    return succeed


@pytest.fixture
def refused(cli):
    """A command line that must fail and change no file. Gives its message."""

    def fail(line):
        before, outcome = snapshot(), cli(*line.split())
        assert outcome.status == 2 and snapshot() == before, outcome.err
        return outcome.err

    return fail


@pytest.fixture(scope="session")
def export_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    labelpair.train(INPUTS / "export.csv", labels=INPUTS / "labels.csv", preset="fast").save(folder)
    return folder


@pytest.fixture
def m(inputs, export_model):
    """What `train export.csv --labels labels.csv -o m --preset fast` writes."""
    return Path(shutil.copytree(export_model, "m"))


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def model_folder(backbone, tmp_path_factory):
    """The whole cascade, trained on rows noisy enough to leave recall in doubt about some texts."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    # Folds would show that the tiny reranker is useless, and `auto` would never run it.
    rows, config = single_label_rows(200, noise=0.5), {"rerank": {"folds": 1}}
    labelpair.train(rows, backbone=backbone, device="cpu", config=config).save(folder)
    return folder


@pytest.fixture(scope="session")
def model(model_folder):
    return labelpair.load(model_folder, device="cpu")


@pytest.fixture
def write_rows(tmp_path):
    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["labelpair", *map(str, arguments)])
        monkeypatch.setattr("signal.signal", lambda *_: None)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
