"""Putting a model together from its fitted stages. Training and relabelling both end here."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from labelpair_recall.storage import write_recall
from paircascade.gates import fit_gates
from paircascade.scores import HeldOutScores, RerankScores
from paircascade.storage.save import RerankerState, write_held_out, write_rows
from paircascade.training.data import TrainingData
from paircascade.training.pool import RecallStage
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.settings.schema import Settings
from paircore.store.manifest import Manifest
from pairgen.profiles import Profiles


def profile_labels(
    training_data: TrainingData, stage: RecallStage, settings: Settings, progress: Progress
) -> Profiles:
    """From the labelled rows, and then the pseudo-labelled ones."""
    records, labels = [*training_data.records, *stage.pseudo_labelled], training_data.labels
    with progress.step("Profiling the labels"):
        return Profiles(records, labels, settings.profiles, settings.seed, len(stage.pseudo_labelled))


def assemble(
    folder: Path,
    training_data: TrainingData,
    settings: Settings,
    profiled: LabelSet,
    stage: RecallStage,
    reranker: RerankerState | None,
    rerank_scores: RerankScores | None,
) -> Manifest:
    """Fit the gates, and write all but the graphs and the pool. Returns the manifest's entries."""
    labels, records = training_data.labels, training_data.records
    held_out = replace(stage.held_out, rerank=rerank_scores)
    # A pool's higher bound on the loss pays for the early exit, which zero-shot labels rule out.
    for_speed = bool(training_data.pool) and not training_data.zero_shot.any()
    # Without a student, an early exit would skip further scorers on the word of plain n-grams.
    for_speed &= bool(stage.recall.student) or len(stage.recall.scorers) == 1
    gates = fit_gates(
        HeldOutScores.from_arrays(held_out.arrays()),
        training_data.held_out_targets,
        stage.recall,
        reranker.rerank_fusion if reranker else None,
        settings.max_loss_for(with_pool=for_speed),
        for_speed=for_speed,
        zero_shot=training_data.zero_shot,
    )
    write_rows(folder, labels, profiled, records)
    write_held_out(folder, held_out, training_data.dev)
    entries = cast(Manifest, write_recall(folder, stage.recall, gates.exit_margin))
    entries["reranker"] = reranker.gated(gates).write(folder) if reranker else None
    if stage.report:
        entries["rounds"] = [asdict(each) for each in stage.report.rounds]
    return entries
