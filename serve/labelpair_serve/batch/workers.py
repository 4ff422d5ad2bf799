"""Who labels a job's chunks: this process, unless it is Ray."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from labelpair_serve.batch.part_maker import PartMaker
from labelpair_serve.batch.parts import Chunk, Part, Scoring
from paircascade.cascade import Scores
from paircore.io.write.predictions import OutputFormat
from paircore.progress import Progress
from paircore.store.model_folder import ModelFolder

Save = Callable[[Part], None]
Advance = Callable[[int], None]


class Workers(Protocol):
    folder: ModelFolder
    scoring: Scoring
    """Its device is never `auto`."""

    def label(self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance) -> None:
        """Save a part for each chunk, in any order. If `chunks` raises, first save those that it gave."""


class ThisProcess:
    def __init__(self, folder: ModelFolder, scoring: Scoring, progress: Progress) -> None:
        self.folder, self._progress = folder, progress
        self.scoring = scoring.settled(folder)

    def label(self, chunks: Iterator[Chunk], form: OutputFormat, save: Save, advance: Advance) -> None:
        """The next chunk is read and the last one written while the model runs, or loads."""

        def write(chunk: Chunk, scores: Scores) -> None:
            save(maker.part(chunk, scores))

        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            reading = reader.submit(next, chunks, None)
            writing: Future[None] | None = None
            maker = PartMaker(self.folder, self.scoring, form, self._progress)
            while chunk := reading.result():
                reading = reader.submit(next, chunks, None)
                scores = maker.score(chunk, advance)
                if writing:
                    writing.result()
                writing = writer.submit(write, chunk, scores)
            if writing:
                writing.result()
