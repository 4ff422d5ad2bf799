"""One real Ray, started as `--ray local` starts it, which the commands then join by its address."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from labelpair_serve.batch import job
from labelpair_serve.batch.ray_cluster import connected
from paircore import extras
from paircore.errors import SetupError
from tests.tiny import single_label_rows

pytestmark = pytest.mark.slow

CHUNK = 20
SMALL_CHUNKS = f"""
from labelpair.cli import main
from labelpair_serve.batch import job
job.SLOW_CHUNK_ROWS = {CHUNK}
main()
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    # Ray keeps a token in the home folder. Its workers' low priority would starve them on a busy machine.
    home = str(tmp_path_factory.mktemp("home"))
    with patch.dict(os.environ, HOME=home, RAY_worker_niceness="0"), connected("local"):
        import ray

        yield ray.get_runtime_context().gcs_address


def start(*arguments):
    command = [sys.executable, "-c", SMALL_CHUNKS, "predict", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def our_processes(word):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * (word in " ".join(process.cmdline()))
    return found


def test_local_ray_stays_on_loopback_without_its_api_server(address):
    listening = [
        ip_address(connection.laddr.ip.removeprefix("::ffff:"))
        for process in our_processes("gcs_server") + our_processes("raylet")
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening) >= 2
    assert all(each.is_loopback for each in listening)
    assert not our_processes("dashboard/dashboard.py")
    assert our_processes("gcs_server")[0].environ()["RAY_USAGE_STATS_ENABLED"] == "0"


def test_kept_columns_at_a_precision_equal_one_process(address, cli, fast_folder, write_rows, tmp_path):
    command = fast_folder, write_rows(single_label_rows(50, noise=0.6)), "--keep-columns", "--precision", 0.9
    with start(*command, "-o", tmp_path / "ray.xlsx", "--ray", address) as driver:
        assert "held-out rows get an answer" in driver.communicate()[1]
    cli("predict", *command, "-o", tmp_path / "alone.xlsx")
    assert (tmp_path / "ray.xlsx").read_bytes() == (tmp_path / "alone.xlsx").read_bytes()


def test_a_job_survives_a_killed_worker_and_a_bad_row_and_equals_one_process(
    address, cli, model_folder, write_rows, tmp_path, monkeypatch
):
    rows = single_label_rows(3000, seed=4, noise=0.6)
    files = [write_rows(rows[start : start + 1000], f"{start}.jsonl") for start in range(0, 3000, 1000)]
    with files[2].open("a") as file:
        file.write("{oops\n")
    out = tmp_path / "out" / "a.jsonl"
    command = model_folder, *files, "-o", out, "--ray", address

    with start(*command) as driver:
        while not list(Path(f"{out}.unfinished").glob("*.part")) and driver.poll() is None:
            time.sleep(0.01)
        (worker,) = our_processes("ray::MapWorker")
        worker.kill()
        finished_at_the_kill = len(list(Path(f"{out}.unfinished").glob("*.part"))) * CHUNK
        _, err = driver.communicate(timeout=300)
    assert finished_at_the_kill < 2500
    assert (driver.returncode, "2000.jsonl, line 1001" in err, out.exists()) == (2, True, False)
    assert "3,000 finished rows are kept" in err

    with start(*command, "--on-error", "skip") as driver:
        said, err = driver.communicate(timeout=300)
    assert "Reused 3,000 finished rows, and labelled 1." in err
    monkeypatch.setattr(job, "SLOW_CHUNK_ROWS", CHUNK)
    alone = cli("predict", model_folder, *files, "-o", tmp_path / "alone.jsonl", "--on-error", "skip")
    assert out.read_bytes() == (tmp_path / "alone.jsonl").read_bytes()
    assert said.partition(" s: ")[2] == alone.out.partition(" s: ")[2]
    assert {json.loads(line)["stage"] for line in out.read_bytes().splitlines()} >= {"rerank", "skipped"}
    assert list(out.parent.iterdir()) == [out]


def test_a_workers_error_keeps_its_words(address, fast_folder, write_rows, tmp_path):
    command = fast_folder, write_rows([{"text": "锂"}]), "-o", tmp_path / "a.csv", "--rerank", "always"
    with start(*command, "--ray", address) as driver:
        _, err = driver.communicate(timeout=300)
    assert (driver.returncode, "Traceback" in err) == (2, False)
    assert "On a Ray worker: This model has no reranker" in err


def test_the_pool_fills_the_cluster(address):
    from labelpair_serve.batch.ray_workers import WorkerPool

    nodes = [{}, {"CPU": 8.0}, {"CPU": 16.0, "GPU": 4.0}]
    assert WorkerPool.filling(nodes, "cpu", encoder=False) == WorkerPool(24, cpus=1, gpus=0)
    assert WorkerPool.filling(nodes, "cpu", encoder=True) == WorkerPool(2, cpus=8, gpus=0)
    assert WorkerPool.filling(nodes, "cuda", encoder=True) == WorkerPool(4, cpus=0, gpus=1)
    with pytest.raises(SetupError, match="no GPU"):
        WorkerPool.filling(nodes[:2], "cuda", encoder=True)


def test_a_bad_address_or_a_missing_extra_is_explained(cli, model_folder, write_rows, tmp_path, monkeypatch):
    command = "predict", model_folder, write_rows([{"text": "锂"}]), "-o", tmp_path / "out" / "a.csv", "--ray"
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{silent.getsockname()[1]}"
        outcome = cli(*command, nobody)
        assert (outcome.status, f"No Ray cluster answers at {nobody}" in outcome.err) == (2, True)
        for misspelt in ("127.0.0.1", "127.0.0.1:port", f"ray://{nobody}"):
            assert "HOST:PORT" in cli(*command, misspelt).err
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert extras.install_command("ray") in cli(*command, "local").err
    assert not (tmp_path / "out").exists()
