"""Training a model into a folder."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from labelpair.workflows.intake import Sources, take_in
from labelpair.workflows.recollection import filled_fields
from paircore.progress import Progress
from paircore.settings import Settings
from rerank.material import Material
from rerank.training import cascade_trainer


def train_into(
    folder: Path, sources: Sources, settings: Settings, device: str, progress: Progress
) -> Material:
    material, settings = take_in(sources, settings, progress)
    with cascade_trainer(material, settings, device, progress) as trainer:
        notes = {
            "labelpair_version": version("labelpair"),
            "columns": asdict(sources.columns),
            "fields": filled_fields(material.records),
            "label_counts": material.label_counts,
        }
        trainer.write(folder, material, notes)
    return material
