"""Adding fine-tuned classifiers to a fitted recall."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from paircore.progress import Progress
from paircore.runtime import Graph
from paircore.text_encoder import TextEncoder
from pairtrain.checkpoint import Checkpoint
from recall.classifier import ClassifierScorer
from recall.model import assemble_recall
from recall.views import View
from rerank.classifier_training import ClassifierTrainer
from rerank.exporting import export_classifier_graphs
from rerank.material import Material
from rerank.pool_training import Recalled
from rerank.storage import CLASSIFIER, write_text_format
from rerank.view_cache import sample_texts
from rerank.workbench import Workbench


def with_classifiers(
    stage: Recalled,
    trainers: Sequence[ClassifierTrainer],
    material: Material,
    bench: Workbench,
    folder: Path,
    checkpoint: Checkpoint | None,
    progress: Progress,
) -> Recalled:
    """Their graphs go into `folder`. They are fused with the other scorers on held-out scores."""
    scorers, evidence, lessons = [*stage.recall.scorers], [stage.evidence], material.lessons(bench.settings)
    for number, trainer in enumerate(trainers, 1):
        part, own = f"{CLASSIFIER}-{number}", trainer.own
        title = f"Tuning classifier {number}" if len(trainers) > 1 else "Tuning the classifier"
        tops, held_out = trainer.fit(
            material, stage.teacher, checkpoint and checkpoint.part(part), progress, title
        )
        evidence.append(
            np.concatenate([held_out, trainer.evidence(tops, stage.guessed, material)])[..., None]
        )
        with progress.step("Exporting the classifier"):
            texts = sample_texts(own, material.records)
            export_classifier_graphs(
                bench.exporter, folder, part, tops, trainer.format, texts, competing=not lessons.multi_label
            )
            write_text_format(folder, part, trainer.format)
        graph = Graph(bench.exporter.graph(part).path, bench.device, bulk=True)
        view = View(part, own.template, own.windows, TextEncoder(trainer.format, graph))
        scorers.append(
            ClassifierScorer(view, len(tops), lessons.multi_label, np.flatnonzero(material.bare).tolist())
        )
    joined = np.concatenate(evidence, axis=-1)
    held_out = joined[: lessons.labelled]
    recall = assemble_recall(scorers, held_out, lessons, bench.settings, balanced=bool(material.pool))
    return replace(
        stage,
        recall=replace(recall, student=stage.recall.student, lexical_fusion=stage.recall.lexical_fusion),
        held_out=stage.held_out | {"recall": held_out},
        evidence=joined,
        teacher=None,
    )
