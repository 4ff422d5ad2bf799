"""Putting a model together from its fitted stages. Training and relabelling both end here."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from labelpair_recall.model import fit_exits
from labelpair_recall.storage import write_recall
from paircascade.gates import fit_gates
from paircascade.scores import HeldOutScores, RerankScores
from paircascade.storage.save import RerankerState, write_held_out, write_rows
from paircascade.training.data import TrainingData
from paircascade.training.pool import RecallStage
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.settings.presets import mostly_titled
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
    recall, with_pool = stage.recall, bool(training_data.pool)
    if records:
        scores, training_set = (
            held_out.with_student(slice(len(records))),
            training_data.training_set(settings),
        )
        recall = replace(recall, exits=fit_exits(recall, scores, training_set, settings, balanced=with_pool))
    # A higher bound on the loss is worth it only for an exit that knows more than plain n-grams.
    for_speed = bool(recall.student) or any(each.reads_title for each in recall.exits)
    for_speed = (for_speed or (with_pool and not recall.exits)) and not training_data.zero_shot.any()
    # Nor is it for a first sentence, which costs a third of what the rest of its text does.
    saves_much = for_speed and (with_pool or mostly_titled(records))
    gates = fit_gates(
        HeldOutScores.from_arrays(held_out.arrays()),
        training_data.held_out_targets,
        recall,
        reranker.rerank_fusion if reranker else None,
        settings.max_loss_for(for_speed=saves_much),
        for_speed=for_speed,
        zero_shot=training_data.zero_shot,
    )
    write_rows(folder, labels, profiled, records)
    write_held_out(folder, held_out, training_data.dev)
    entries = cast(Manifest, write_recall(folder, replace(recall, exits=gates.exits)))
    entries["reranker"] = reranker.gated(gates).write(folder) if reranker else None
    if stage.report:
        entries["rounds"] = [asdict(each) for each in stage.report.rounds]
    return entries
