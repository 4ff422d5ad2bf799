"""Training a model into a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from labelpair.outputs.models import ModelOutput, lineage
from labelpair.outputs.rule import FileOutput, table_output
from labelpair.workflows.best_preset import without_open_choices
from labelpair.workflows.earlier_model import CLASSIFIERS_GIVEN, GIVEN_SETTINGS, RETIRED
from labelpair.workflows.intake import Sources, take_in
from labelpair.workflows.recollection import columns_to_remember, filled_fields
from paircore.errors import SettingsError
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
    output: ModelOutput | None = None,
) -> tuple[Material, PoolReport | None]:
    """With an `output`, that is checked before the long work starts, and checkpoints are kept beside it."""
    material, settled = take_in(sources, settings, progress)
    earlier = sources.earlier
    if output:
        output.check(material.labels, material.records, earlier.folder if earlier else None)
    material.history.write(folder)
    with cascade_trainer(material, settled, device, progress) as trainer:
        notes: dict[str, Any] = {
            "labelpair_version": version("labelpair"),
            "columns": asdict(columns_to_remember(sources.data, sources.columns, sources.trained_on)),
            "fields": filled_fields(material.records),
            "label_counts": material.label_counts,
            CLASSIFIERS_GIVEN: "classifiers" in settings.model_fields_set,
            **lineage(earlier),
        }
        if not material.records:
            notes[GIVEN_SETTINGS] = without_open_choices(settings)
        if earlier:
            notes[RETIRED] = {
                old: new for old, new in earlier.retired.items() if old not in material.labels.by_id
            }
            if trainer.bench and trainer.bench.adopt_features(earlier.folder):
                progress.note(f"The encoder's features of the texts in {earlier.folder.path} are reused.")
        return material, trainer.write(folder, material, notes, output.checkpoints if output else None)


@contextmanager
def pseudo_label_output(path: Path | None, sources: Sources) -> Iterator[FileOutput | None]:
    if path and sources.unlabeled is None:
        raise SettingsError("Pseudo-labels are made for unlabelled texts. Give those with --unlabeled.")
    with table_output(path, sources.files, sources.columns) as output:
        yield output
