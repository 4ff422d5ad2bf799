"""Running a cascade over a stream of records, a bounded chunk at a time."""

from collections.abc import Iterable, Iterator

from paircascade.cascade import Cascade, RerankMode
from paircascade.scores import Scores
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.records import Record

# Enough rows that sorting by length fills the batches, and few enough that memory stays flat.
_CHUNK_ROWS = 2048
_CHUNK_CHARACTERS = 4_000_000


def score_in_chunks(
    cascade: Cascade,
    records: Iterable[Record],
    mode: RerankMode,
    progress: Progress,
    total: int | None,
    *,
    every_stage: bool = False,
) -> Iterator[tuple[list[Record], Scores]]:
    cascade.check_mode(mode)
    with progress.step("Labelling", total) as advance:
        for chunk in in_chunks(records):
            yield chunk, cascade.score(chunk, mode, advance, every_stage=every_stage)


def predict_stream(
    cascade: Cascade, records: Iterable[Record], mode: RerankMode, progress: Progress, total: int | None
) -> Iterator[Prediction]:
    """A prediction for each record, in their order."""
    for chunk, scores in score_in_chunks(cascade, records, mode, progress, total):
        yield from cascade.predictions(chunk, scores)


def in_chunks(records: Iterable[Record], rows: int | None = None) -> Iterator[list[Record]]:
    rows = rows or _CHUNK_ROWS
    chunk: list[Record] = []
    characters = 0
    for record in records:
        chunk.append(record)
        characters += sum(map(len, record.fields.values()))
        if len(chunk) == rows or characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
