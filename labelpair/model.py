"""A trained model, as Python code uses it."""

import os
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from labelpair.options import ColumnOptions, PathName, TrainingOptions, columns_from, split_options
from labelpair.outputs.models import is_derived, model_output
from labelpair.workflows.evaluate import Evaluation, labelled_rows
from labelpair.workflows.loading.input_checks import trained_columns, watch_fields
from labelpair.workflows.loading.training_data import Sources
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.train import pseudo_label_output, train_into, write_pseudo_labels
from paircascade.cascade import Cascade, RerankMode
from paircascade.held_out import HeldOut, announced
from paircascade.predict import predict_stream
from paircascade.storage.load import load_cascade
from paircascade.storage.save import HEADINGS, HELD_OUT
from paircore.errors import DataError, SettingsError, SetupError
from paircore.io.read.label_table import LabelTable
from paircore.io.read.records import Data, read_records
from paircore.io.rows import clean_text
from paircore.onnx.runtime import DeviceChoice
from paircore.predictions import Prediction
from paircore.progress import SILENT, WARNINGS_ONLY
from paircore.store.history import HISTORY
from paircore.store.model_folder import ModelFolder
from paircore.store.temporary import temporary_folder


@dataclass(frozen=True, slots=True)
class Match:
    index: int
    """The document's place in the list that was given."""
    score: float


class Model:
    """Made by `labelpair.train` or `labelpair.load`."""

    def __init__(self, path: Path, device: DeviceChoice, max_loss: float | None = None) -> None:
        self._folder = ModelFolder(path)
        self._device = device
        self._max_loss = max_loss
        self._cascade = load_cascade(self._folder, device, max_loss=max_loss)
        self._folder.keep_in_memory(("rows.jsonl", "labels.json", HEADINGS, HELD_OUT, HISTORY))
        self._columns = trained_columns(self._folder)

    @property
    def labels(self) -> list[str]:
        return list(self._cascade.labels.ids)

    def predict(
        self,
        rows: Data,
        *,
        rerank: RerankMode = "auto",
        precision: float | None = None,
        **columns: Unpack[ColumnOptions],
    ) -> list[Prediction]:
        """A prediction for each row, in order. One text goes in a list, since a bare string is a path.

        With a `precision`, a row gets labels only where held-out rows support it, and else `review`.
        """
        if isinstance(rows, str) and not os.path.exists(rows):  # noqa: PTH110 (Path fails on a long text)
            raise DataError(f"There is no file {rows[:200]!r}. To label one text, pass it in a list.")
        records = read_records(rows, columns_from(columns), labels="ignore", trained_on=self._columns)
        records = watch_fields(records, self._folder, WARNINGS_ONLY)
        return list(predict_stream(self._aimed_at(precision, rerank), records, rerank, SILENT, None))

    def rerank(self, query: str, documents: Iterable[str]) -> list[Match]:
        """The documents, best first. Each score lies between 0 and 1 and ignores the other documents."""
        texts = [] if isinstance(documents, str) else list(documents)
        if isinstance(documents, str) or not all(isinstance(text, str) for text in (query, *texts)):
            raise DataError("The query must be a string, and the documents a list of strings.")
        if not clean_text(query):
            raise DataError("The query is empty. Give the text that the documents should fit.")
        scores = self._cascade.match(clean_text(query), [clean_text(text) for text in texts])
        return sorted(
            (Match(index, score) for index, score in enumerate(scores.tolist())),
            key=lambda match: -match.score,
        )

    def evaluate(
        self,
        rows: Data,
        *,
        precision: float | None = None,
        **columns: Unpack[ColumnOptions],
    ) -> dict[str, Any]:
        """What `labelpair evaluate --json` prints."""
        records = labelled_rows(rows, columns_from(columns), self._folder, WARNINGS_ONLY)
        evaluation = Evaluation(self._folder.manifest["label_counts"])
        evaluation.add(self._aimed_at(precision, "auto"), records, SILENT)
        return evaluation.report()

    def save(self, path: PathName) -> None:
        """Write the model folder, whole or not at all. It holds the training texts."""
        own = WarmStart(self._folder)
        with model_output(Path(path)) as output:
            output.check(own.labels, own.rows, self._folder if is_derived(self._folder) else None)
            self._folder.copy_into(output.draft)

    @cached_property
    def _held_out(self) -> HeldOut:
        return HeldOut.read(self._folder, self._cascade)

    def _aimed_at(self, precision: float | None, mode: RerankMode) -> Cascade:
        if precision is None:
            return self._cascade
        return announced(self._held_out.aim(self._cascade, precision, mode), WARNINGS_ONLY)

    def __repr__(self) -> str:
        preset = self._folder.manifest["settings"]["preset"]
        return f"<labelpair.Model: {len(self.labels)} labels, preset {preset}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """scikit-learn copies estimators between processes, and ONNX Runtime's sessions can't be copied."""
        return _from_files, (self._folder.contents(), self._device, self._max_loss)


def load(path: PathName, *, device: DeviceChoice = "auto", max_loss: float | None = None) -> Model:
    """`max_loss` is the most accuracy to trade for speed, as in `labelpair predict`."""
    return Model(Path(path).absolute(), device, max_loss)


def train(
    data: Data | None = None,
    *,
    labels: LabelTable | None = None,
    dev: Data | None = None,
    unlabeled: Data | None = None,
    pseudo_labels: PathName | None = None,
    pairs: PathName | None = None,
    start_from: PathName | None = None,
    replace_rows: bool = False,
    device: DeviceChoice = "auto",
    verbose: bool = False,
    **options: Unpack[TrainingOptions],
) -> Model:
    """Train on a path, a DataFrame or a list of dicts, or on the table of `labels` alone.

    The arguments are the options of `labelpair train`, where `start_from` is `--from`.
    """
    from labelpair.terminal import TerminalProgress

    if replace_rows and (start_from is None or data is None):
        raise SettingsError("`replace_rows` needs `start_from`, and data with the rows to use instead.")
    before = _path("start_from", start_from)
    warm_start = WarmStart.open(before, keep_rows=not replace_rows) if before else None
    columns, settings = split_options(options)
    sources = Sources(data, columns, labels, dev, _path("pairs", pairs), unlabeled, warm_start)
    progress = TerminalProgress() if verbose else WARNINGS_ONLY

    def fill(folder: Path) -> None:
        with pseudo_label_output(_path("pseudo_labels", pseudo_labels), sources) as side_file:
            _, report = train_into(folder, sources, settings, device, progress)
            if side_file:
                try:
                    write_pseudo_labels(side_file, report)
                except SetupError as error:  # The model is worth more than this file.
                    progress.warn(str(error))

    return _unsaved_model(fill, device)


def _from_files(files: dict[str, bytes], device: DeviceChoice, max_loss: float | None = None) -> Model:
    return _unsaved_model(
        lambda folder: [(folder / name).write_bytes(content) for name, content in files.items()],
        device,
        max_loss,
    )


def _unsaved_model(
    fill: Callable[[Path], object], device: DeviceChoice, max_loss: float | None = None
) -> Model:
    """A model that is not saved yet lives in a folder that goes when the model does."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(temporary_folder())
        fill(folder)
        model = Model(folder, device, max_loss)
        weakref.finalize(model, cleanup.pop_all().close)
    return model


def _path(argument: str, value: PathName | None) -> Path | None:
    if value is not None and not isinstance(value, str | PathLike):
        raise DataError(f"`{argument}` is a {type(value).__name__}. Save it, and pass its path.")
    return None if value is None else Path(value)
