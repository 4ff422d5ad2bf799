"""`predict` as a long job: at size, killed, and on Ray. Run these with nothing else going on."""

import filecmp
import gzip
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from benchmarks.accuracy import Figures
from benchmarks.commands import labelpair

_BATCH = "patents/batch.jsonl.gz"
_KILLS = 20
_FORMATS = ("jsonl", "csv", "xlsx", "parquet")
_CASCADE_ROWS = 1500


def ten_times(data: Path, work: Path) -> Figures:
    model, output = _fast_model(data, work), work / "job.jsonl"
    once = labelpair("predict", model, data / _BATCH, "-o", output)
    tenfold = labelpair("predict", model, _tenfold(data, work), "-o", output)
    return {
        "once": once.cost,
        "ten_times": tenfold.cost,
        "time_ratio": tenfold.seconds / once.seconds,
        "memory_ratio": tenfold.peak_gb / once.peak_gb,
    }


def kills(data: Path, work: Path) -> Figures:
    """Each job is killed at a random moment and run again, until enough kills have landed."""
    job, rng = (_fast_model(data, work), data / _BATCH), random.Random(0)
    seconds = {
        suffix: labelpair("predict", *job, "-o", work / f"unbroken.{suffix}").seconds for suffix in _FORMATS
    }
    trials: list[Figures] = []
    while sum(trial["landed"] for trial in trials) < _KILLS:
        suffix = _FORMATS[len(trials) % len(_FORMATS)]
        trials.append(_kill_and_resume(job, work / f"unbroken.{suffix}", rng.uniform(0, seconds[suffix])))
    return {"trials": len(trials)} | {
        outcome: sum(trial[outcome] for trial in trials)
        for outcome in ("landed", "mid_job", "identical", "tidy")
    }


def cascade_kill(data: Path, work: Path) -> Figures:
    sample, unbroken = work / f"first-{_CASCADE_ROWS}.jsonl", work / "unbroken-cascade.jsonl"
    with gzip.open(data / _BATCH) as file:
        sample.write_bytes(b"".join(islice(file, _CASCADE_ROWS)))
    job = work / "patents-pool", sample
    seconds = labelpair("predict", *job, "-o", unbroken).seconds
    return {"unbroken_seconds": seconds} | _kill_and_resume(job, unbroken, 0.7 * seconds)


def ray_local(data: Path, work: Path) -> Figures:
    """On ten times the batch. Ray's time includes starting it."""
    job, alone, on_ray = (
        (_fast_model(data, work), _tenfold(data, work)),
        work / "job.jsonl",
        work / "ray.jsonl",
    )
    return {
        "one_process_seconds": labelpair("predict", *job, "-o", alone).seconds,
        "ray_seconds": labelpair("predict", *job, "-o", on_ray, "--ray", "local").seconds,
        "identical": filecmp.cmp(alone, on_ray, shallow=False),
    }


def _kill_and_resume(job: Sequence[str | Path], unbroken: Path, seconds: float) -> Figures:
    """A kill has `landed` if the process was still running, and is `mid_job` if it left finished parts."""
    output = unbroken.with_name("killed") / unbroken.name
    output.unlink(missing_ok=True)
    arguments = "predict", *job, "-o", output
    command = [sys.executable, "-m", "labelpair", *map(str, arguments), "--restart"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(seconds)
        process.kill()
    parts = len(list(output.parent.glob(f"{output.name}.unfinished/*.part")))
    never_partial = not output.exists() or filecmp.cmp(output, unbroken, shallow=False)
    resumed = labelpair(*arguments)
    identical = never_partial and filecmp.cmp(output, unbroken, shallow=False)
    output.unlink()
    return {
        "landed": process.returncode != 0,
        "mid_job": parts > 0,
        "resumed_seconds": resumed.seconds,
        "identical": identical,
        "tidy": not any(output.parent.iterdir()),
    }


def _fast_model(data: Path, work: Path) -> Path:
    labelpair("train", data / "patents/train.json", "-o", work / "fast", "--preset", "fast")
    return work / "fast"


def _tenfold(data: Path, work: Path) -> Path:
    """Gzip files that are joined end to end are one gzip file."""
    (work / "tenfold.jsonl.gz").write_bytes((data / _BATCH).read_bytes() * 10)
    return work / "tenfold.jsonl.gz"
