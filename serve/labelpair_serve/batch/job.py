"""Labelling records into an output, reusing whatever an earlier run of the job has finished."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from labelpair_serve.batch.parts import Chunk, Part, has_graphs, uses_codes
from labelpair_serve.batch.store import JobStore
from labelpair_serve.batch.workers import Workers
from paircascade.predict import in_chunks
from paircore.errors import LabelpairError, SetupError
from paircore.io.malformed import MalformedRowError
from paircore.io.write.predictions import OutputFormat, Pieces
from paircore.predictions import Prediction
from paircore.progress import Progress
from paircore.records import Record

# A kill loses the chunk in hand. The size never depends on timing, so that every run cuts the same chunks.
CHUNK_ROWS = 2048
SLOW_CHUNK_ROWS = 512
_SECONDS_BETWEEN_NOTES = 30
_TERMS_ONLY_WHEN_SET = ("precision", "report", "keep_columns", "paths", "prefix")
"""Left out of the terms when unset, so that older jobs still resume: the terms' checksum names the parts."""


@dataclass(frozen=True)
class Totals:
    """Rows by the stage that decided them, and those for review by their cause."""

    stages: Counter[str] = field(default_factory=Counter)
    doubts: Counter[str] = field(default_factory=Counter)
    settled: int = 0
    """How many of those need no review after all, since they have the user's tag or correction."""


class BatchJob:
    """One run of a resumable job: it labels the chunks that the store lacks, and writes the output."""

    def __init__(self, store: JobStore, workers: Workers, form: OutputFormat, progress: Progress) -> None:
        self._store, self._workers, self._form, self._progress = store, workers, form, progress
        self.is_slow = workers.scoring.device == "cpu" and has_graphs(workers.folder)
        terms = {
            "model": workers.folder.manifest["manifest_checksum"],
            "output": form.suffix,
            "submission": form.is_submission,
            **asdict(workers.scoring),
            "keep_columns": form.keeps_columns,
            "paths": form.paths,
            "prefix": form.prefix,
        }
        terms = {key: value for key, value in terms.items() if value or key not in _TERMS_ONLY_WHEN_SET}
        self._terms_checksum = store.begin(terms, progress.warn)
        self._names: list[str] = []
        self._reused = self._labelled = 0
        self._noted = time.monotonic()

    def run(
        self,
        records: Iterable[Record],
        rows: Iterator[dict[str, Any]],
        total: int | None,
        *,
        write: Callable[[Pieces], None],
        watch: Callable[[Prediction, Record], None],
    ) -> Totals:
        """`rows` are the records' cells, if those are kept. `write` makes the output from its pieces.

        With `Scoring.report`, `watch` is shown every row of the whole job, with only a title for its text.
        """
        totals = Totals()
        try:
            self._form.check_room(total or 0)
            self._label(records, rows, total)
            for part in self._parts():
                totals.stages.update(part.stages)
                totals.doubts.update(part.doubts)
                for prediction, title in part.results:
                    watch(Prediction.from_dict(prediction), Record(prediction["id"], {"title": title}))
            write(self._pieces)
            self._store.clear()
        except LabelpairError as error:
            raise type(error)(f"{error}{self._advice(error)}") from error
        except (KeyboardInterrupt, SystemExit):
            if kept := self._kept():
                self._progress.note(f"Stopped. {kept} Run the same command again to go on.")
            raise
        if self._reused:
            self._progress.note(f"Reused {self._reused:,} finished rows, and labelled {self._labelled:,}.")
        return totals

    def _label(self, records: Iterable[Record], rows: Iterator[dict[str, Any]], total: int | None) -> None:
        def save(part: Part) -> None:
            self._store.save(part)
            self._labelled += part.rows
            if left is None and time.monotonic() - self._noted > _SECONDS_BETWEEN_NOTES:
                self._noted = time.monotonic()
                self._progress.note(f"Labelling: {self._reused + self._labelled:,} rows are finished")

        left = total
        if stored := self._store.names():
            self._progress.note(f"Going on with the unfinished job in {self._store.folder}.")
            left = total and max(total - self._finished_rows(), 0)
        with self._progress.step("Labelling", left) as advance:
            self._workers.label(self._unfinished(records, rows, set(stored)), self._form, save, advance)

    def _unfinished(
        self, records: Iterable[Record], cells: Iterator[dict[str, Any]], stored: set[str]
    ) -> Iterator[Chunk]:
        """Every row is read again, which is how a change to any of them is noticed."""
        stored_numbers = {name.partition("-")[0] for name in stored}
        rows, has_changed = 0, False
        for number, run in enumerate(in_chunks(records, SLOW_CHUNK_ROWS if self.is_slow else CHUNK_ROWS)):
            chunk = Chunk.of(
                number,
                run,
                list(islice(cells, len(run))),
                self._terms_checksum,
                with_codes=uses_codes(self._workers.folder),
            )
            span, rows = f"{rows + 1:,} to {rows + len(run):,}", rows + len(run)
            self._form.check_room(rows)
            self._names.append(chunk.name)
            if chunk.name in stored:
                if self._store.load(chunk.name):
                    self._reused += len(run)
                    continue
                self._progress.warn(f"The saved results of rows {span} are damaged. They are labelled again.")
            elif chunk.name.partition("-")[0] in stored_numbers and not has_changed:
                has_changed = True
                self._progress.warn(
                    f"The input or the choice of columns has changed since the job was started, first in "
                    f"rows {span}. What has changed is labelled again."
                )
            yield chunk

    def _pieces(self) -> Iterator[bytes]:
        return (part.piece for part in self._parts())

    def _parts(self) -> Iterator[Part]:
        for name in self._names:
            if not (part := self._store.load(name)):
                raise SetupError(f"A part of {self._store.folder} was damaged or removed during the run.")
            yield part

    def _finished_rows(self) -> int:
        parts = filter(None, map(self._store.load, self._store.names()))
        return sum({part.name.partition("-")[0]: part.rows for part in parts}.values())

    def _kept(self) -> str:
        rows = self._finished_rows()
        return f"{rows:,} finished rows are kept in {self._store.folder}." if rows else ""

    def _advice(self, error: LabelpairError) -> str:
        advice = []
        if isinstance(error, MalformedRowError):
            advice.append("Or add --on-error skip, which writes such rows as skipped.")
        if kept := self._kept():
            advice.append(f"{kept} Once this is mended, run the command again to go on.")
        return "".join(f"\n{line}" for line in advice)
