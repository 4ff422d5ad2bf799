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


class Feed:
    """Holds each chunk from when the driver has read it until its part is saved.

    Ray Data moves only tickets, which are the chunks' numbers, so it can repeat any task that it loses.
    """

    def __init__(self) -> None:
        self._chunks: dict[int, bytes] = {}
        self._issued = 0
        self._closed = False
        self._news = asyncio.Event()

    async def put(self, ticket: int, chunk: bytes) -> None:
        self._chunks[ticket] = chunk
        self._issued = ticket + 1
        self._news.set()

    async def close(self) -> None:
        self._closed = True
        self._news.set()

    async def will_issue(self, ticket: int) -> bool:
        while ticket >= self._issued and not self._closed:
            self._news.clear()
            await self._news.wait()
        return ticket < self._issued

    async def get(self, ticket: int) -> bytes | None:
        return self._chunks.get(ticket)

    async def drop(self, ticket: int) -> None:
        self._chunks.pop(ticket, None)


class Tickets(Datasource):
    """A block for each ticket, as the feed issues them."""

    def __init__(self, feed: Any) -> None:
        super().__init__()
        self._feed = feed

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [ReadTask(partial(_tickets, self._feed), unknown)]


def _tickets(feed: Any) -> Iterator[pa.Table]:
    ticket = 0
    while ray.get(feed.will_issue.remote(ticket)):
        yield pa.table({"ticket": [ticket]})
        ticket += 1


class RayLabeller:
    """A worker of the pool. A user's mistake goes back as a result, so that it keeps its own words."""

    def __init__(
        self, feed: Any, model: "ray.ObjectRef[dict[str, bytes]]", scoring: Scoring, form: OutputFormat
    ) -> None:
        self._feed = feed
        self._failure: LabelpairError | None = None
        with TemporaryDirectory(prefix="labelpair-") as folder:
            for name, content in ray.get(model).items():
                Path(folder, name).write_bytes(content)
            try:
                self._maker = PartMaker(ModelFolder(Path(folder)), scoring, form, SILENT)
            except LabelpairError as error:
                self._failure = error

    def __call__(self, batch: pa.Table) -> pa.Table:
        outcomes = [pickle.dumps(self._label(ticket)) for ticket in batch["ticket"].to_pylist()]
        return batch.append_column("outcome", pa.array(outcomes, pa.large_binary()))

    def _label(self, ticket: int) -> Part | LabelpairError | None:
        """`None` for a repeated task whose part is saved already."""
        sent: Any = ray.get(self._feed.get.remote(ticket))
        if self._failure or sent is None:
            return self._failure
        chunk = pickle.loads(sent)
        try:
            scores = self._maker.score(chunk, lambda _: None)
        except LabelpairError as error:
            return error
        return self._maker.part(chunk, scores)
