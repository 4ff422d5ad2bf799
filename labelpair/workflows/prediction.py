"""Labelling files into an output, as a job that can be stopped and taken up again."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labelpair.workflows.recollection import trained_columns, watch_fields
from paircore.errors import DataError
from paircore.files.columns import Columns
from paircore.files.malformed import MalformedRecord
from paircore.files.prediction_writers import OutputFormat, check_output
from paircore.files.reading import read_records
from paircore.files.tables import read_rows
from paircore.model_folder import ModelFolder
from paircore.progress import Progress
from paircore.records import Record
from serve.bulk.checkpoint import locked_checkpoint
from serve.bulk.job import Job
from serve.bulk.scoring import Scoring
from serve.bulk.workers import ThisProcess, Workers

_SKIPS_SHOWN = 5


@dataclass(frozen=True)
class Inputs:
    files: list[Path]
    columns: Columns
    skip_malformed: bool = False

    def records(self, folder: ModelFolder) -> Iterator[Record]:
        return read_records(
            self.files,
            self.columns,
            labels="ignore",
            trained_on=trained_columns(folder),
            keep_malformed=self.skip_malformed,
        )


def predict_into(
    output: Path,
    model: Path,
    inputs: Inputs,
    scoring: Scoring,
    progress: Progress,
    *,
    submission: bool = False,
    ray: str | None = None,
    restart: bool = False,
) -> Counter[str]:
    """Returns how many rows each stage decided, over the whole job."""
    check_output(output, submission=submission, inputs=inputs.files)
    folder = ModelFolder(model)
    for path in inputs.files:
        if not path.is_file():
            next(read_rows(path))  # Says what is wrong, now and not after the files before it.
    with locked_checkpoint(output) as checkpoint, _workers(ray, folder, scoring, progress) as workers:
        if restart:
            checkpoint.clear()
        job = Job(checkpoint, workers, OutputFormat(output.suffix.lower(), submission), progress)
        # Only where the model takes far longer than reading is the time left worth a second reading.
        total = _count(inputs.records(folder), progress) if job.is_slow and ray is None else None
        return job.run(
            _watched(inputs.records(folder), folder, progress), total, reasons=inputs.skip_malformed
        )


@contextmanager
def _workers(ray: str | None, folder: ModelFolder, scoring: Scoring, progress: Progress) -> Iterator[Workers]:
    if ray is None:
        yield ThisProcess(folder, scoring)
        return
    from serve.bulk.ray_cluster import LOCAL, connected

    with connected(ray):
        from serve.bulk.ray_workers import RayWorkers

        yield RayWorkers(folder, scoring, progress, local=ray == LOCAL)


def _count(records: Iterator[Record], progress: Progress) -> int:
    """The rows that the job will get through."""
    count = 0
    try:
        for _ in records:
            count += 1
    except DataError as error:
        if count:
            progress.warn(f"The job will label what it can and then stop, because of this: {error}")
    return count


def _watched(records: Iterator[Record], folder: ModelFolder, progress: Progress) -> Iterator[Record]:
    skipped = 0
    for record in watch_fields(records, folder, progress):
        if isinstance(record, MalformedRecord) and (skipped := skipped + 1) <= _SKIPS_SHOWN:
            more = " Further skipped rows are only counted." if skipped == _SKIPS_SHOWN else ""
            progress.warn(f"Skipped {record.reason}{more}")
        yield record
