"""The commands with stdout redirected in a local code page, as on Windows."""

import io
import json
import sys

import pytest

import labelpair
from labelpair.cli import main
from tests.tiny import single_label_rows

# Neither code page has all of these.
NAMES = {"电池": "电池", "通信": "Größe", "医疗": "의료", "农机": "𠮷田"}
ROWS = [row | {"label": NAMES[row["label"]]} for row in single_label_rows(40)]
COMMANDS = [
    "inspect rows.jsonl",
    "inspect model",
    "labels list model",
    "evaluate model rows.jsonl",
    "cv rows.jsonl --preset fast",
]


@pytest.fixture(params=["cp936", "cp1252"])
def code_page(request):
    return request.param


@pytest.fixture
def redirected(code_page, write_rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelpair.train(write_rows(ROWS), preset="fast").save("model")

    def run(command):
        stdout = io.TextIOWrapper(io.BytesIO(), code_page, newline="\r\n", write_through=True)
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "argv", ["labelpair", *command.split()])
            patch.setattr(sys, "stdout", stdout)
            patch.setattr("signal.signal", lambda *_: None)
            main()
        assert stop.value.code == 0
        return stdout.buffer.getvalue()

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_json_reads_the_same_in_any_encoding(redirected, code_page, command):
    written = redirected(f"{command} --json")
    found = json.loads(written.decode("utf-8"))
    assert found == json.loads(written.decode(code_page))
    assert all(name in json.dumps(found, ensure_ascii=False) for name in NAMES.values())


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_table_shows_what_the_code_page_has_and_escapes_the_rest(redirected, code_page, command):
    written = redirected(command).decode(code_page)
    assert {"cp936": "电池", "cp1252": "Größe"}[code_page] in written
    assert r"\uc758\ub8cc" in written


def test_an_audits_json_is_one_line_that_any_program_reads(redirected):
    (line,) = redirected("audit rows.jsonl --preset fast -o audit.csv --json").splitlines()
    assert json.loads(line.decode("ascii"))["rows"] == len(ROWS)
