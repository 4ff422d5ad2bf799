"""Watching a job's rows as they are read, for what the output says beside the predictions."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.sheets.prefixes import check_prefix_is_free
from labelpair.workflows.sheets.user_answers import UserAnswers
from paircore.io.columns.options import Columns
from paircore.io.columns.results import ResultColumns
from paircore.io.read.layouts import header_of
from paircore.io.read.records import Reading
from paircore.io.rows import Row
from paircore.io.write.final_columns import RowFacts, UserAnswer
from paircore.progress import Progress
from paircore.splits import GroupFinder

_BATCH_ROWS = 1000


class SheetWatcher:
    """It keeps no text. Every run reads all rows, so a resumed job finds the same facts."""

    def __init__(
        self,
        files: Sequence[Path],
        columns: Columns,
        model: WarmStart,
        results: ResultColumns,
        progress: Progress,
    ) -> None:
        self._files, self._model, self._results, self._progress = files, model, results, progress
        self._user_answers, self._families = UserAnswers(model, columns, results), GroupFinder()
        self._checked: set[int] = set()

    def watched(self, readings: Iterator[Reading]) -> Iterator[Reading]:
        batch: list[Reading] = []
        for reading in readings:
            if batch and batch[0].source != reading.source:
                self._add(batch)
            batch.append(reading)
            if len(batch) == _BATCH_ROWS:
                self._add(batch)
            yield reading
        if batch:
            self._add(batch)

    def facts(self) -> Iterator[RowFacts]:
        """Once every row has been read."""
        return map(RowFacts, *self._facts)

    @cached_property
    def _facts(self) -> tuple[list[UserAnswer | None], list[bool]]:
        families = self._families.numbers()
        is_first = np.zeros(len(families), dtype=bool)
        is_first[np.unique(families, return_index=True)[1]] = True
        return self._user_answers.resolved(self._progress), is_first.tolist()

    def _add(self, batch: list[Reading]) -> None:
        """Empties the batch."""
        source, rows = batch[0].source, [each.row or Row(0, {}) for each in batch]
        header = header_of(str(self._files[source]), rows)
        if source not in self._checked and self._results.among(header.names).found:
            self._checked.add(source)
            check_prefix_is_free(header, self._results, self._model)
        self._user_answers.add(header, batch)
        self._families.add([each.record for each in batch])
        batch.clear()
