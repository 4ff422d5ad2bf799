import json
import os
import sys
from dataclasses import dataclass

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"

import labelpair
from labelpair.cli import main
from tests.tiny import save_backbone, single_label_rows


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def model_folder(backbone, tmp_path_factory):
    """The whole cascade, trained on rows noisy enough to leave recall in doubt about some texts."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    labelpair.train(single_label_rows(200, noise=0.5), backbone=backbone, device="cpu").save(folder)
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
