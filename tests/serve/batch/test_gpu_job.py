"""The job as it runs on a GPU, with the CPU's graphs in the device's place."""

import threading

import pytest

from labelpair_serve.batch import job
from paircascade.cascade import Cascade
from paircore.errors import SetupError
from paircore.onnx import runtime
from tests.tiny import single_label_rows

ROWS = single_label_rows(450, seed=3, noise=0.5)


@pytest.fixture
def predict(cli, model_folder, tmp_path, monkeypatch):
    class OnTheCpu(runtime.Graph):
        def __init__(self, path, device, *, bulk):
            super().__init__(path.with_name(path.name.replace("float16", "int8")), "cpu", bulk=bulk)

    monkeypatch.setattr("paircore.store.graphs.Graph", OnTheCpu)
    monkeypatch.setattr(runtime, "_cuda_problem", lambda: None)
    monkeypatch.setattr(job, "CHUNK_ROWS", 50)
    monkeypatch.setattr("paircore.io.read.records._ROWS_AHEAD", 10)
    monkeypatch.setattr("labelpair.workflows.loading.input_checks._ROWS_WATCHED", 10)
    return lambda rows, device: cli(
        "predict", model_folder, rows, "-o", tmp_path / f"{device}.jsonl", "--device", device
    )


def test_chunks_are_scored_side_by_side_and_written_in_order(predict, write_rows, tmp_path, monkeypatch):
    rows, together, score = write_rows(ROWS), threading.Barrier(3, timeout=60), Cascade.score

    def with_two_others(*arguments):
        together.wait()
        return score(*arguments)

    assert predict(rows, "cpu").status == 0
    monkeypatch.setattr(Cascade, "score", with_two_others)
    assert predict(rows, "cuda").status == 0
    assert (tmp_path / "cuda.jsonl").read_bytes() == (tmp_path / "cpu.jsonl").read_bytes()


def test_a_late_malformed_row_keeps_every_chunk_before_it(predict, write_rows):
    rows = write_rows(ROWS)
    lines = rows.read_bytes().splitlines(keepends=True)
    rows.write_bytes(b"".join([*lines[:420], b"{broken\n", *lines[421:]]))
    assert "400 finished rows are kept" in predict(rows, "cuda").err


def test_a_failure_of_the_device_is_reported_and_the_job_goes_on_later(predict, write_rows, monkeypatch):
    rows, score = write_rows(ROWS), Cascade.score

    def failing(cascade, records, *arguments):
        if records[0].id == "r400":
            raise SetupError("Out of memory.")
        return score(cascade, records, *arguments)

    monkeypatch.setattr(Cascade, "score", failing)
    outcome = predict(rows, "cuda")
    assert (outcome.status, "Out of memory" in outcome.err) == (2, True)
    monkeypatch.setattr(Cascade, "score", score)
    assert "Reused 400 finished rows, and labelled 50" in predict(rows, "cuda").err
