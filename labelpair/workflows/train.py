"""Training a model into a folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from labelpair.workflows.best_preset import without_open_choices
from labelpair.workflows.earlier_model import CLASSIFIERS_GIVEN, GIVEN_SETTINGS, RETIRED
from labelpair.workflows.intake import Sources, take_in
from labelpair.workflows.pseudo_label_file import write_pseudo_labels
from labelpair.workflows.recollection import filled_fields
from paircore.atomic import real_path
from paircore.errors import SettingsError
from paircore.files.columns import remembered
from paircore.files.prediction_writers import check_output
from paircore.progress import Progress
from paircore.settings import Settings
from rerank.material import Material
from rerank.pool_training import PoolReport
from rerank.training import cascade_trainer

_CHECKPOINT = re.compile(r"[\da-f]{24}-|\.partial-")


def train_into(
    folder: Path,
    sources: Sources,
    settings: Settings,
    device: str,
    progress: Progress,
    pseudo_labels: Path | None = None,
    checkpoints: Path | None = None,
) -> tuple[Material, PoolReport | None]:
    if pseudo_labels:
        if sources.unlabeled is None:
            raise SettingsError("Pseudo-labels are made for unlabelled texts. Give those with --unlabeled.")
        check_output(pseudo_labels, inputs=_files(sources))
    material, settled = take_in(sources, settings, progress)
    with cascade_trainer(material, settled, device, progress) as trainer:
        notes: dict[str, Any] = {
            "labelpair_version": version("labelpair"),
            "columns": asdict(remembered(sources.columns, sources.trained_on)),
            "fields": filled_fields(material.records),
            "label_counts": material.label_counts,
            CLASSIFIERS_GIVEN: "classifiers" in settings.model_fields_set,
        }
        if not material.records:
            notes[GIVEN_SETTINGS] = without_open_choices(settings)
        if earlier := sources.earlier:
            notes[RETIRED] = {
                old: new for old, new in earlier.retired.items() if old not in material.labels.by_id
            }
            if trainer.bench and trainer.bench.adopt_features(earlier.folder):
                progress.note(f"The encoder's features of the texts in {earlier.folder.path} are reused.")
        report = trainer.write(folder, material, notes, checkpoints)
    if pseudo_labels:
        write_pseudo_labels(pseudo_labels, report or PoolReport(0, [], [], []))
    return material, report


@contextmanager
def checkpoint_folder(model: Path) -> Iterator[Path]:
    """Beside the model. It is made only by a long tuning, and goes once the model is written."""
    target = real_path(model)
    folder = target.with_name(f"{target.name}.checkpoints")
    yield folder
    with suppress(OSError):
        for file in folder.iterdir():
            if _CHECKPOINT.match(file.name):
                file.unlink()
        folder.rmdir()


def _files(sources: Sources) -> Iterator[Path]:
    for data in (sources.data, sources.labels, sources.dev, sources.unlabeled):
        if isinstance(data, str | PathLike):
            yield Path(data)
        elif isinstance(data, list):
            yield from (Path(item) for item in data if isinstance(item, PathLike))
