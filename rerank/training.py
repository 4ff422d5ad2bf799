"""Training a cascade, from labelled records to a sealed model folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from paircore.extras import require_training
from paircore.model_folder import seal, write_arrays
from paircore.progress import SILENT, Progress
from paircore.runtime import choose_device, onnx_runtime
from paircore.settings import Settings
from paircore.splits import group_numbers
from paircore.temporary import temporary_folder
from pairgen.profiles import Profiles
from recall.model import Recall
from rerank.fingerprint import fingerprint
from rerank.first_stage import fit_first_stage, used_pool
from rerank.gates import Gates, fit_gates
from rerank.material import Material
from rerank.pool_training import PoolReport, Recalled
from rerank.storage import HELD_OUT, write_recall, write_rows, write_second_look
from rerank.stored_pool import write_pool
from rerank.verdict import Verdict

if TYPE_CHECKING:
    from pairtrain.checkpoint import Checkpoint
    from rerank.classifier_training import ClassifierTrainer
    from rerank.workbench import Workbench


@dataclass(frozen=True)
class CascadeTrainer:
    settings: Settings
    bench: "Workbench | None"
    """`None` for lexical recall alone, which needs no torch."""
    progress: Progress
    _classifiers: "list[ClassifierTrainer]" = field(default_factory=list)

    def write(
        self, folder: Path, material: Material, notes: dict[str, Any], checkpoints: Path | None = None
    ) -> PoolReport | None:
        """Train into an empty folder. `notes` go into the manifest, and unfinished work to `checkpoints`."""
        settings, bench, held = self.settings, self.bench, material.held_rows(self.settings)
        checkpoint = self._checkpoint(checkpoints, material)
        first_stage = self._first_stage(folder, material, held, checkpoint)
        recall, guessed = first_stage.recall, first_stage.guessed
        with self.progress.step("Profiling the labels"):
            records = [*material.records, *guessed]
            profiles = Profiles(records, material.labels, settings.profiles, settings.seed, len(guessed))
        held_out = {name: scores.astype("float32") for name, scores in first_stage.held_out.items()}
        texts = verdict = reranker = None
        if bench and bench.reranker:
            from rerank.second_look import SecondLookTrainer

            trainer = SecondLookTrainer(
                bench, bench.reranker, material, profiles, first_stage, checkpoint, self.progress
            )
            texts, verdict, rerank_scores = trainer.write(folder, held)
            held_out |= rerank_scores
        gates = default_gates(held_out, recall, verdict, material, settings, with_pool=bool(material.pool))
        with self.progress.step("Writing the model"):
            if bench:
                bench.copy_into(folder)
            if bench and (reader := bench.reranker) and texts and verdict:
                verdict = replace(verdict, reach=gates.reach)
                reranker = write_second_look(
                    folder, settings.rerank, reader.part, reader.document_tokens, texts, verdict
                )
            write_rows(folder, material.labels, profiles.labels, material.records)
            if pool := used_pool(material, settings):
                write_pool(folder, pool, bench.features(pool, SILENT, 0) if bench else None)
            write_arrays(folder / HELD_OUT, held_out)
            parts = {**write_recall(folder, recall, gates.exit_margin), "reranker": reranker}
            if bench:
                parts |= bench.manifest_entries(folder)
            if first_stage.report:
                parts["rounds"] = [asdict(each) for each in first_stage.report.rounds]
            seal(folder, {**notes, "settings": settings.model_dump(mode="json"), **parts})
        return first_stage.report

    def _checkpoint(self, checkpoints: Path | None, material: Material) -> "Checkpoint | None":
        if not (checkpoints and self.bench):
            return None
        from pairtrain.checkpoint import Checkpoint

        name = fingerprint(material, self.settings, self.bench.device, self.bench.training_device)
        if any(checkpoints.glob(f"{name}-*")):
            self.progress.note(f"The tuning goes on from {checkpoints}.")
        return Checkpoint(checkpoints / name)

    def _first_stage(
        self, folder: Path, material: Material, held: np.ndarray, checkpoint: "Checkpoint | None"
    ) -> Recalled:
        settings, bench, progress = self.settings, self.bench, self.progress
        spared = settings.can_spare_classifiers and (
            len(np.unique(group_numbers(material.records))) < settings.classifiers[0].folds
        )
        if spared or not (bench and settings.classifiers):
            return fit_first_stage(material, held, settings, bench, progress)
        from rerank.classifier_stage import with_classifiers
        from rerank.classifier_training import ClassifierTrainer

        if not self._classifiers:
            with progress.step("Loading the classifiers"):
                self._classifiers.extend(
                    ClassifierTrainer(bench, own, material.samples) for own in settings.classifiers
                )
        for trainer in self._classifiers:
            trainer.check(material, SILENT if settings.can_spare_classifiers else progress)
        stage = fit_first_stage(material, held, settings, bench, progress)
        return with_classifiers(stage, self._classifiers, material, bench, folder, checkpoint, progress)


def default_gates(
    held_out: dict[str, np.ndarray],
    recall: Recall,
    verdict: Verdict | None,
    material: Material,
    settings: Settings,
    *,
    with_pool: bool,
) -> Gates:
    # N-grams hardly know a label that has no examples, and would be sure of another for its texts.
    early_exit = with_pool and not material.bare.any()
    max_loss = settings.max_loss_for(with_pool=early_exit)
    targets = material.labels.targets(material.records)
    return fit_gates(held_out, targets, recall, verdict, max_loss, early_exit=early_exit)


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
    from pairtrain.loop import enough_memory
    from rerank.workbench import Workbench

    advice = (
        "Close other programs, or lower `max_tokens`, `tuned_layers`, `batch_size` or `unlabeled.most_rows`."
    )
    with temporary_folder() as folder, enough_memory(advice):
        bench = Workbench(folder, material.samples, settings, device, progress, portable=portable)
        yield CascadeTrainer(bench.settings, bench, progress)
