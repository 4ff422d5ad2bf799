"""Training a cascade, from labelled records to a sealed model folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labelpair_recall.model import Recall
from labelpair_recall.storage import write_recall
from labelpair_rerank.fusion import RerankFusion
from paircascade.gates import Gates, fit_gates
from paircascade.storage.save import HELD_OUT, write_pool, write_rerank_stage, write_rows
from paircascade.training.data import TrainingData
from paircascade.training.fingerprint import fingerprint
from paircascade.training.pool import PoolReport, RecallStage
from paircascade.training.recall_stage import fit_first_stage, used_pool
from paircore.extras import require_training
from paircore.onnx.runtime import choose_device, onnx_runtime
from paircore.progress import SILENT, Progress
from paircore.settings.schema import Settings
from paircore.splits import group_numbers
from paircore.store.model_folder import seal, write_arrays
from paircore.store.temporary import temporary_folder
from pairgen.profiles import Profiles

if TYPE_CHECKING:
    from paircascade.training.classifiers import ClassifierTrainer
    from paircascade.training.feature_extractor import FeatureExtractor
    from pairtrain.checkpoint import Checkpoint


@dataclass(frozen=True)
class CascadeTrainer:
    settings: Settings
    extractor: "FeatureExtractor | None"
    """`None` for lexical recall alone, which needs no torch."""
    progress: Progress
    _classifiers: "list[ClassifierTrainer]" = field(default_factory=list)

    def write(
        self,
        folder: Path,
        training_data: TrainingData,
        notes: dict[str, Any],
        checkpoints: Path | None = None,
    ) -> PoolReport | None:
        """Train into an empty folder. `notes` go into the manifest, and unfinished work to `checkpoints`."""
        settings, extractor, held = self.settings, self.extractor, training_data.held_rows(self.settings)
        checkpoint = self._checkpoint(checkpoints, training_data)
        first_stage = self._first_stage(folder, training_data, held, checkpoint)
        recall, pseudo_labelled = first_stage.recall, first_stage.pseudo_labelled
        with self.progress.step("Profiling the labels"):
            records = [*training_data.records, *pseudo_labelled]
            profiles = Profiles(
                records, training_data.labels, settings.profiles, settings.seed, len(pseudo_labelled)
            )
        held_out = {name: scores.astype("float32") for name, scores in first_stage.held_out.items()}
        texts = rerank_fusion = reranker = None
        if extractor and extractor.reranker:
            from paircascade.training.rerank_stage import RerankStageTrainer

            trainer = RerankStageTrainer(
                extractor, extractor.reranker, training_data, profiles, first_stage, checkpoint, self.progress
            )
            texts, rerank_fusion, rerank_scores = trainer.write(folder, held)
            held_out |= rerank_scores
        gates = default_gates(
            held_out, recall, rerank_fusion, training_data, settings, with_pool=bool(training_data.pool)
        )
        with self.progress.step("Writing the model"):
            if extractor:
                extractor.copy_into(folder)
            if extractor and (reader := extractor.reranker) and texts and rerank_fusion:
                rerank_fusion = replace(rerank_fusion, rerank_margin=gates.rerank_margin)
                reranker = write_rerank_stage(
                    folder, settings.rerank, reader.part, reader.document_tokens, texts, rerank_fusion
                )
            write_rows(folder, training_data.labels, profiles.labels, training_data.records)
            if pool := used_pool(training_data, settings):
                write_pool(folder, pool, extractor.features(pool, SILENT, 0) if extractor else None)
            write_arrays(folder / HELD_OUT, held_out)
            parts = {**write_recall(folder, recall, gates.exit_margin), "reranker": reranker}
            if extractor:
                parts |= extractor.manifest_entries(folder)
            if first_stage.report:
                parts["rounds"] = [asdict(each) for each in first_stage.report.rounds]
            seal(folder, {**notes, "settings": settings.model_dump(mode="json"), **parts})
        return first_stage.report

    def _checkpoint(self, checkpoints: Path | None, training_data: TrainingData) -> "Checkpoint | None":
        if not (checkpoints and self.extractor):
            return None
        from pairtrain.checkpoint import Checkpoint

        name = fingerprint(
            training_data, self.settings, self.extractor.device, self.extractor.training_device
        )
        if any(checkpoints.glob(f"{name}-*")):
            self.progress.note(f"The tuning goes on from {checkpoints}.")
        return Checkpoint(checkpoints / name)

    def _first_stage(
        self, folder: Path, training_data: TrainingData, held: np.ndarray, checkpoint: "Checkpoint | None"
    ) -> RecallStage:
        settings, extractor, progress = self.settings, self.extractor, self.progress
        spared = settings.can_spare_classifiers and (
            len(np.unique(group_numbers(training_data.records))) < settings.classifiers[0].folds
        )
        if spared or not (extractor and settings.classifiers):
            return fit_first_stage(training_data, held, settings, extractor, progress)
        from paircascade.training.classifiers import ClassifierTrainer, with_classifiers

        if not self._classifiers:
            with progress.step("Loading the classifiers"):
                self._classifiers.extend(
                    ClassifierTrainer(extractor, own, training_data.samples) for own in settings.classifiers
                )
        for trainer in self._classifiers:
            trainer.check(training_data, SILENT if settings.can_spare_classifiers else progress)
        stage = fit_first_stage(training_data, held, settings, extractor, progress)
        return with_classifiers(
            stage, self._classifiers, training_data, extractor, folder, checkpoint, progress
        )


def default_gates(
    held_out: dict[str, np.ndarray],
    recall: Recall,
    rerank_fusion: RerankFusion | None,
    training_data: TrainingData,
    settings: Settings,
    *,
    with_pool: bool,
) -> Gates:
    # N-grams hardly know a label that has no examples, and would be sure of another for its texts.
    early_exit = with_pool and not training_data.zero_shot.any()
    max_loss = settings.max_loss_for(with_pool=early_exit)
    targets = training_data.labels.targets(training_data.records)
    return fit_gates(held_out, targets, recall, rerank_fusion, max_loss, early_exit=early_exit)


@contextmanager
def cascade_trainer(
    training_data: TrainingData, settings: Settings, device: str, progress: Progress, *, portable: bool = True
) -> Iterator[CascadeTrainer]:
    """A trainer for `training_data` or parts of it. However often it trains, it encodes each text once."""
    if not (settings.encoder.enabled or settings.rerank.enabled):
        if device != "auto":
            choose_device(device)
        yield CascadeTrainer(settings, None, progress)
        return
    require_training()
    # Both can fail, and should before the slow import and any download.
    onnx_runtime()
    choose_device(device)
    from paircascade.training.feature_extractor import FeatureExtractor
    from pairtrain.loop import enough_memory

    advice = (
        "Close other programs, or lower `max_tokens`, `tuned_layers`, `batch_size` or `unlabeled.most_rows`."
    )
    with temporary_folder() as folder, enough_memory(advice):
        extractor = FeatureExtractor(
            folder, training_data.samples, settings, device, progress, portable=portable
        )
        yield CascadeTrainer(extractor.settings, extractor, progress)
