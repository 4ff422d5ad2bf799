"""Training a cascade, from labelled records to a sealed model folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from paircore.extras import require_training
from paircore.model_folder import seal, write_arrays
from paircore.progress import Progress
from paircore.runtime import choose_device, onnx_runtime
from paircore.settings import Settings
from pairgen.profiles import Profiles
from recall.model import fit_recall
from recall.scorer import Lessons
from rerank.material import Material
from rerank.storage import write_recall, write_rows

if TYPE_CHECKING:
    from rerank.workbench import Workbench


@dataclass(frozen=True)
class CascadeTrainer:
    settings: Settings
    bench: "Workbench | None"
    """`None` for lexical recall alone, which needs no torch."""
    progress: Progress

    def write(self, folder: Path, material: Material, notes: dict[str, Any]) -> None:
        """Train into an empty folder. `notes` go into the manifest."""
        settings, bench = self.settings, self.bench
        with self.progress.step("Profiling the labels"):
            profiles = Profiles(material.records, material.labels, settings.profiles, settings.seed)
        lessons = Lessons.gather(material.records, material.labels, multi_label=settings.task == "multi")
        encoded = bench.features(lessons.records, self.progress) if bench else None
        with self.progress.step("Fitting recall"):
            recall, evidence = fit_recall(lessons, encoded, settings)
        held_out, reranker = {"recall": evidence.astype("float32")}, None
        if bench and bench.reranker:
            from rerank.second_look import SecondLookTrainer

            recalled = recall.fusion.chances(evidence)
            trainer = SecondLookTrainer(
                bench, bench.reranker, material, profiles, recall, recalled, self.progress
            )
            reranker, rerank_scores = trainer.write(folder)
            held_out |= rerank_scores
        with self.progress.step("Writing the model"):
            if bench:
                bench.copy_into(folder)
            write_rows(folder, material.labels, profiles.labels, material.records)
            write_arrays(folder / "held-out.safetensors", held_out)
            parts = {"scorers": write_recall(folder, recall), "reranker": reranker}
            seal(folder, {**notes, "settings": settings.model_dump(mode="json"), **parts})


@contextmanager
def cascade_trainer(
    material: Material, settings: Settings, device: str, progress: Progress, *, portable: bool = True
) -> Iterator[CascadeTrainer]:
    """A trainer for `material` or parts of it. However often it trains, it encodes each text once."""
    if not (settings.encoder.enabled or settings.rerank.enabled):
        if device != "auto":
            choose_device(device)
        yield CascadeTrainer(settings, None, progress)
        return
    require_training()
    # Both can fail, and should before the slow import and any download.
    onnx_runtime()
    choose_device(device)
    from rerank.workbench import Workbench

    with TemporaryDirectory(prefix="labelpair-") as folder:
        bench = Workbench(Path(folder), material.records, settings, device, progress, portable=portable)
        yield CascadeTrainer(bench.settings, bench, progress)
