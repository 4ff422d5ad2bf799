"""What runs on the cluster. Nothing here reads the driver's disk."""

import asyncio
import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import ray
from ray.data import Datasource, ReadTask
from ray.data.block import BlockMetadata

from labelpair_serve.batch.parts import Part, Scoring
from labelpair_serve.batch.workers import PartMaker
from paircore.errors import LabelpairError
from paircore.io.write.predictions import OutputFormat
from paircore.progress import SILENT
from paircore.store.model_folder import ModelFolder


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
