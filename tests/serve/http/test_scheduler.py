import random
import threading

import pytest

from labelpair_serve.http.scheduler import Job, QueueFullError, Scheduler


class Steps(Job):
    """Notes the names in each batch. With a gate, it holds the worker until the gate opens."""

    def __init__(self, batches, name, tokens=10, steps=1, kind="any", gate=None):
        super().__init__()
        self.batches, self.name, self.tokens, self.left = batches, name, tokens, steps
        self.kind, self.gate, self.running = kind, gate, threading.Event()

    def next_tokens(self):
        if self.name == "unreadable":
            raise ValueError(self.name)
        return self.tokens

    def finished(self):
        return not self.left

    def advance(self, batch):
        self.running.set()
        if self.gate:
            assert self.gate.wait(60)
        if any(job.name == "poison" for job in batch):
            raise ValueError("poison")
        self.batches.append([job.name for job in batch])
        for job in batch:
            job.left -= 1


def run_queued(jobs, batch_tokens=30, cancel=()):
    """Queue everything before the worker starts, so that the batches are certain."""
    scheduler = Scheduler(batch_tokens, most_jobs=100)
    for job in jobs:
        scheduler.submit(job)
    for job in cancel:
        job.outcome.cancel()
    with scheduler:
        pass
    assert len(scheduler) == 0


def test_batches_fill_by_tokens_in_order_of_arrival():
    batches = []
    run_queued(
        [Steps(batches, name, tokens) for name, tokens in zip("abcde", [10, 10, 10, 40, 5], strict=True)]
    )
    assert batches == [["a", "b", "c"], ["d"], ["e"]]


def test_only_jobs_of_one_kind_share_a_batch():
    batches = []
    run_queued([Steps(batches, name, kind=kind) for name, kind in zip("abc", "xyx", strict=True)])
    assert batches == [["a", "c"], ["b"]]


def test_a_long_job_takes_turns_with_short_ones():
    batches = []
    run_queued([Steps(batches, "long", tokens=30, steps=3), Steps(batches, "short", tokens=30)])
    assert batches == [["long"], ["short"], ["long"], ["long"]]


def test_a_cancelled_job_never_runs():
    batches = []
    jobs = [Steps(batches, name) for name in "abc"]
    run_queued(jobs, cancel=[jobs[1]])
    assert batches == [["a", "c"]]


@pytest.mark.parametrize("fault", ["poison", "unreadable"])
def test_a_failing_job_spares_its_batch_mates(fault):
    batches = []
    jobs = [Steps(batches, name) for name in ("a", fault, "c")]
    run_queued(jobs)
    assert [str(job.outcome.exception()) for job in jobs] == ["None", fault, "None"]
    assert [name for batch in batches for name in batch] == ["a", "c"]


def test_a_lone_job_runs_at_once_and_a_full_queue_refuses_until_one_leaves():
    batches, gate = [], threading.Event()
    with Scheduler(batch_tokens=1000, most_jobs=2) as scheduler:
        scheduler.submit(first := Steps(batches, "first", gate=gate))
        assert first.running.wait(60)
        waiting = scheduler.submit(Steps(batches, "leaves"))
        with pytest.raises(QueueFullError) as full:
            scheduler.submit(Steps(batches, "refused"))
        waiting.cancel()
        scheduler.submit(Steps(batches, "last"))
        gate.set()
    assert full.value.retry_after == 1
    assert batches == [["first"], ["last"]]


@pytest.mark.parametrize("seed", range(5))
def test_every_job_gets_exactly_its_steps(seed):
    rng, batches = random.Random(seed), []
    steps = {name: rng.randint(1, 4) for name in range(60)}
    with Scheduler(batch_tokens=50, most_jobs=60) as scheduler:
        for name, count in steps.items():
            scheduler.submit(Steps(batches, name, rng.randint(1, 70), count, kind=rng.choice("xy")))
    assert {name: sum(name in batch for batch in batches) for name in steps} == steps
