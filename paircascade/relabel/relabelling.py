"""A model folder for other labels or rows. Recall is fitted again; the graphs stay, so no torch is needed."""

import os
import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from labelpair_recall.storage import CLASSIFIER, write_recall
from labelpair_rerank.candidates import CandidateTexts
from labelpair_rerank.fusion import RerankFusion
from paircascade.relabel.remapping import LabelRemapping
from paircascade.storage.features import FolderFeatures
from paircascade.storage.save import HEADINGS, HELD_OUT, read_labels, read_training_rows, write_rows
from paircascade.training.data import TrainingData
from paircascade.training.pool import RecallStage
from paircascade.training.recall_stage import fit_first_stage
from paircascade.training.trainer import default_gates
from paircore.errors import ModelError
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.store.graphs import PRECISIONS, RERANKER
from paircore.store.model_folder import ModelFolder, write_arrays, write_json
from pairgen.profiles import Profiles


@dataclass
class Relabelling:
    old: ModelFolder
    training_data: TrainingData
    successors: dict[str, str | None]
    """For the old ids that are gone: the id that took each one's place, if any did."""
    settings: Settings
    device: str
    progress: Progress

    def write(self, folder: Path, *, in_place: bool) -> dict[str, Any]:
        """Returns the manifest's entries that change. `in_place` is whether the old folder will go."""
        parts: dict[str, Any] = {}
        if self._remapping.change_nothing:
            profiled = self._same_profiles()
        else:
            self._give_up_classifiers(in_place)
            profiled, parts = self._refit(folder)
        with self.progress.step("Writing the model"):
            write_rows(folder, self.training_data.labels, profiled, self.training_data.records)
            stale = {HEADINGS} | ({"student.json", "student.safetensors"} if parts else set())
            stale |= {name for name in self.old.names if parts and name.startswith(CLASSIFIER)}
            for name in set(self.old.names) - stale - {path.name for path in folder.iterdir()}:
                _carry(self.old.file(name), folder / name, link=in_place)
        return parts

    @cached_property
    def _remapping(self) -> LabelRemapping:
        before = TrainingData(read_training_rows(self.old), read_labels(self.old))
        return LabelRemapping(before, self.training_data, self.successors, self.settings)

    def _give_up_classifiers(self, in_place: bool) -> None:
        if not any(scorer["type"] == CLASSIFIER for scorer in self.old.manifest["scorers"]):
            return
        if in_place and not self.settings.can_spare_classifiers:
            raise ModelError(
                f"{self.old.path} has a fine-tuned classifier, which knows only the present labels and would "
                "be lost. Write the changed model to another folder with -o."
            )
        self.progress.warn(
            "The changed model has no fine-tuned classifier. To tune one again, use `labelpair train --from`."
        )

    def _same_profiles(self) -> LabelSet:
        labels = self.training_data.labels
        return labels.with_labels(
            replace(label, keywords=old.keywords, examples=old.examples)
            for label, old in zip(labels, read_labels(self.old, profiled=True), strict=True)
        )

    def _refit(self, folder: Path) -> tuple[LabelSet, dict[str, Any]]:
        training_data, settings, stage = self.training_data, self.settings, self._first_stage()
        with self.progress.step("Profiling the labels"):
            records: list[Record] = [*training_data.records, *stage.pseudo_labelled]
            labels = Profiles(
                records, training_data.labels, settings.profiles, settings.seed, len(stage.pseudo_labelled)
            ).labels
        held_out = {name: scores.astype("float32") for name, scores in stage.held_out.items()}
        rerank_fusion, values = None, {}
        if self.old.manifest["reranker"]:
            values = self.old.json(f"{RERANKER}.json")
            rerank_fusion = self._remapping.rerank_fusion(RerankFusion.restore(values["verdict"]))
            held_out |= self._remapping.reranked(self.old.arrays(HELD_OUT), stage)
        with_pool = bool(stage.recall.student)
        gates = default_gates(
            held_out, stage.recall, rerank_fusion, training_data, settings, with_pool=with_pool
        )
        if rerank_fusion:
            examples = CandidateTexts.gather(labels, training_data.records, settings.seed).examples
            values["verdict"] = replace(rerank_fusion, rerank_margin=gates.rerank_margin).state()
            write_json(
                folder / f"{RERANKER}.json", values | {"examples": [asdict(each) for each in examples]}
            )
        write_arrays(folder / HELD_OUT, held_out)
        parts = write_recall(folder, stage.recall, gates.exit_margin)
        if precisions := self.old.manifest.get(PRECISIONS):
            parts[PRECISIONS] = {
                wanted: {part: actual for part, actual in own.items() if not part.startswith(CLASSIFIER)}
                for wanted, own in precisions.items()
            }
        if stage.report:
            parts["rounds"] = [asdict(each) for each in stage.report.rounds]
        return labels, parts

    def _first_stage(self) -> RecallStage:
        training_data, settings, source = (
            self.training_data,
            self.settings,
            FolderFeatures(self.old, self.device),
        )
        nothing_held = np.zeros(len(training_data.records), dtype=bool)
        return fit_first_stage(training_data, nothing_held, settings, source, self.progress)


def _carry(source: Path, target: Path, *, link: bool) -> None:
    """A link takes no time and no room, but not every file system has them."""
    try:
        (os.link if link else shutil.copyfile)(source, target)
    except OSError:
        shutil.copyfile(source, target)
