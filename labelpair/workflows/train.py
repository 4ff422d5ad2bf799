"""Training a model into a folder."""

from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from labelpair.workflows.intake import Sources, take_in
from labelpair.workflows.pseudo_label_file import write_pseudo_labels
from labelpair.workflows.recollection import filled_fields
from paircore.errors import SettingsError
from paircore.files.prediction_writers import check_output
from paircore.progress import Progress
from paircore.settings import Settings
from rerank.material import Material
from rerank.pool_training import PoolReport
from rerank.training import cascade_trainer


def train_into(
    folder: Path,
    sources: Sources,
    settings: Settings,
    device: str,
    progress: Progress,
    pseudo_labels: Path | None = None,
) -> tuple[Material, PoolReport | None]:
    if pseudo_labels:
        if sources.unlabeled is None:
            raise SettingsError("Pseudo-labels are made for unlabelled texts. Give those with --unlabeled.")
        check_output(pseudo_labels, inputs=_files(sources))
    material, settings = take_in(sources, settings, progress)
    with cascade_trainer(material, settings, device, progress) as trainer:
        notes = {
            "labelpair_version": version("labelpair"),
            "columns": asdict(sources.columns),
            "fields": filled_fields(material.records),
            "label_counts": material.label_counts,
        }
        report = trainer.write(folder, material, notes)
    if pseudo_labels:
        write_pseudo_labels(pseudo_labels, report or PoolReport(0, [], [], []))
    return material, report


def _files(sources: Sources) -> Iterator[Path]:
    for data in (sources.data, sources.labels, sources.dev, sources.unlabeled):
        if isinstance(data, str | PathLike):
            yield Path(data)
        elif isinstance(data, list):
            yield from (Path(item) for item in data if isinstance(item, PathLike))
