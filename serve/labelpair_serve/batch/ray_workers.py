"""Labelling on a Ray Data actor pool. Only the driver reads the input and keeps the parts."""

import asyncio
import logging
import pickle
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata
from ray.data.exceptions import ExecutionTimeoutError, SystemException
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from labelpair_serve.batch.parts import Chunk, Part, Scoring, has_graphs
from labelpair_serve.batch.workers import Advance, PartMaker, Save, load_for
from paircore.errors import DataError, LabelpairError, SetupError
from paircore.io.write.predictions import OutputFormat
from paircore.progress import SILENT, Progress
from paircore.store.model_folder import ModelFolder

_CHUNKS_AHEAD_A_WORKER = 4


class ChunkQueue:
    """Holds each chunk from when the driver has read it until its part is saved.

    Ray Data moves only the chunks' numbers, so it can repeat any task that it loses.
    """

    def __init__(self) -> None:
        self._chunks: dict[int, bytes] = {}
        self._issued = 0
        self._closed = False
        self._news = asyncio.Event()

    async def put(self, number: int, chunk: bytes) -> None:
        self._chunks[number] = chunk
        self._issued = number + 1
        self._news.set()

    async def close(self) -> None:
        self._closed = True
        self._news.set()

    async def will_issue(self, number: int) -> bool:
        while number >= self._issued and not self._closed:
            self._news.clear()
            await self._news.wait()
        return number < self._issued

    async def get(self, number: int) -> bytes | None:
        return self._chunks.get(number)

    async def drop(self, number: int) -> None:
        self._chunks.pop(number, None)


class ChunkNumbers(Datasource):
    """A block for each number, as the queue issues them."""

    def __init__(self, queue: Any) -> None:
        super().__init__()
        self._queue = queue

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ReadTask(partial(_number_blocks, self._queue), unknown)]


def _number_blocks(queue: Any) -> Iterator[pa.Table]:
    number = 0
    while ray.get(queue.will_issue.remote(number)):
        yield pa.table({"number": [number]})
        number += 1


class RayLabeller:
    """A worker of the pool. A user's mistake goes back as a result, so that it keeps its own words."""

    def __init__(
        self, queue: Any, model: "ray.ObjectRef[dict[str, bytes]]", scoring: Scoring, form: OutputFormat
    ) -> None:
        self._queue = queue
        self._failure: LabelpairError | None = None
        with TemporaryDirectory(prefix="labelpair-") as folder:
            for name, content in ray.get(model).items():
                Path(folder, name).write_bytes(content)
            try:
                self._maker = PartMaker(ModelFolder(Path(folder)), scoring, form, SILENT)
            except LabelpairError as error:
                self._failure = error

    def __call__(self, batch: pa.Table) -> pa.Table:
        outcomes = [pickle.dumps(self._label(number)) for number in batch["number"].to_pylist()]
        return batch.append_column("outcome", pa.array(outcomes, pa.large_binary()))

    def _label(self, number: int) -> Part | LabelpairError | None:
        """`None` for a repeated task whose part is saved already."""
        sent: Any = ray.get(self._queue.get.remote(number))
        if self._failure or sent is None:
            return self._failure
        chunk = pickle.loads(sent)
        try:
            scores = self._maker.score(chunk, lambda _: None)
        except LabelpairError as error:
            return error
        return self._maker.part(chunk, scores)


@dataclass(frozen=True)
class WorkerPool:
    """How many Ray workers there are, and what each reserves."""

    size: int
    cpus: int
    gpus: int

    @classmethod
    def filling(cls, nodes: list[dict[str, float]], device: str, *, encoder: bool) -> "WorkerPool":
        """As many workers as fit nodes with these resources."""
        cpus = [int(node.get("CPU", 0)) for node in nodes]
        if device == "cuda":
            pool = cls(sum(int(node.get("GPU", 0)) for node in nodes), cpus=0, gpus=1)
        elif encoder:
            # An encoder spreads over all its machine's cores by itself, so there is one for each node.
            smallest = min(filter(None, cpus), default=0)
            pool = cls(sum(count > 0 for count in cpus), cpus=smallest, gpus=0)
        else:
            pool = cls(sum(cpus), cpus=1, gpus=0)
        if not pool.size:
            lacking, other = ("GPU", "cpu") if device == "cuda" else ("CPU", "cuda")
            raise SetupError(
                f"The Ray cluster has no {lacking}. Add a node with one, or use --device {other}."
            )
        return pool


class RayWorkers:
    """Labels a job's chunks on a Ray cluster."""

    def __init__(self, folder: ModelFolder, scoring: Scoring, progress: Progress, *, local: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self.folder, self._progress = folder, progress
        self.scoring = scoring.settled(folder, None if local else any(node.get("GPU") for node in nodes))
        self._pool = WorkerPool.filling(nodes, self.scoring.device, encoder=has_graphs(folder))
        progress.note(f"Ray workers: {self._pool.size}, on {self.scoring.device}.")

    def label(self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance) -> None:
        if self.scoring.precision is not None:  # The workers can't tell the user what it comes to.
            load_for(self.folder, replace(self.scoring, device="cpu"), form, self._progress)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        queue: Any = ray.remote(ChunkQueue).options(num_cpus=0, scheduling_strategy=here).remote()
        waiting: set[int] = set()

        def collect(most_waiting: int) -> None:
            while len(waiting) > most_waiting:
                row = next(rows)
                if isinstance(outcome := pickle.loads(row["outcome"]), LabelpairError):
                    raise type(outcome)(f"On a Ray worker: {outcome}")
                if row["number"] in waiting:
                    save(outcome)
                    advance(outcome.rows)
                    waiting.remove(row["number"])
                    queue.drop.remote(row["number"])

        try:
            with closing(self._rows(queue, form)) as rows:
                bad_input = None
                try:
                    for number, chunk in enumerate(chunks):
                        ray.get(queue.put.remote(number, pickle.dumps(chunk)))
                        waiting.add(number)
                        collect(_CHUNKS_AHEAD_A_WORKER * self._pool.size)
                except DataError as error:
                    bad_input = error
                queue.close.remote()
                collect(0)
                if bad_input:
                    raise bad_input
        except (RayError, SystemException, ExecutionTimeoutError) as error:
            raise SetupError(
                f"Ray failed: {error}\nCheck that the cluster is up, and that every node has this labelpair."
            ) from error
        finally:
            ray.kill(queue)

    def _rows(self, queue: Any, form: OutputFormat) -> Generator[dict[str, Any], None, None]:
        """Each number with its outcome, as they come. The pool starts when the first is asked for."""
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        # Or Ray would hold numbers and parts back until they filled a block.
        context.target_max_block_size = context.target_min_block_size = 1
        model = ray.put(self.folder.contents())
        # The reader holds no CPU, so the pool may have them all.
        numbers = ray.data.read_datasource(ChunkNumbers(queue), num_cpus=0, override_num_blocks=1)
        outcomes = numbers.map_batches(
            RayLabeller,
            fn_constructor_args=(queue, model, self.scoring, form),
            batch_size=None,
            batch_format="pyarrow",
            compute=ActorPoolStrategy(size=self._pool.size, max_tasks_in_flight_per_actor=2),
            num_cpus=self._pool.cpus,
            num_gpus=self._pool.gpus,
        )
        for batch in outcomes.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from batch.to_pylist()
