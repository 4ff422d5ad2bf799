"""A model folder for other labels or rows. Recall is fitted again; the graphs stay, so no torch is needed."""

import os
import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from paircore.errors import ModelError
from paircore.labels import LabelSet
from paircore.model_folder import ModelFolder, write_arrays, write_json
from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from pairgen.profiles import Profiles
from rerank.candidate_texts import CandidateTexts
from rerank.first_stage import fit_first_stage
from rerank.material import Material
from rerank.moves import Moves
from rerank.pool_training import Recalled
from rerank.storage import (
    CLASSIFIER,
    HEADINGS,
    HELD_OUT,
    PRECISIONS,
    RERANKER,
    read_labels,
    read_training_rows,
    read_verdict,
    write_recall,
    write_rows,
)
from rerank.stored_features import FolderFeatures
from rerank.training import default_gates


@dataclass
class Relabelling:
    old: ModelFolder
    material: Material
    successors: dict[str, str | None]
    """For the old ids that are gone: the id that took each one's place, if any did."""
    settings: Settings
    device: str
    progress: Progress

    def write(self, folder: Path, *, in_place: bool) -> dict[str, Any]:
        """Returns the manifest's entries that change. `in_place` is whether the old folder will go."""
        parts: dict[str, Any] = {}
        if self._moves.change_nothing:
            profiled = self._same_profiles()
        else:
            self._give_up_classifiers(in_place)
            profiled, parts = self._refit(folder)
        with self.progress.step("Writing the model"):
            write_rows(folder, self.material.labels, profiled, self.material.records)
            stale = {HEADINGS} | ({"student.json", "student.safetensors"} if parts else set())
            stale |= {name for name in self.old.names if parts and name.startswith(CLASSIFIER)}
            for name in set(self.old.names) - stale - {path.name for path in folder.iterdir()}:
                _carry(self.old.file(name), folder / name, link=in_place)
        return parts

    @cached_property
    def _moves(self) -> Moves:
        before = Material(read_training_rows(self.old), read_labels(self.old))
        return Moves(before, self.material, self.successors, self.settings)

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
        labels = self.material.labels
        return labels.with_labels(
            replace(label, keywords=old.keywords, examples=old.examples)
            for label, old in zip(labels, read_labels(self.old, profiled=True), strict=True)
        )

    def _refit(self, folder: Path) -> tuple[LabelSet, dict[str, Any]]:
        material, settings, stage = self.material, self.settings, self._first_stage()
        with self.progress.step("Profiling the labels"):
            records: list[Record] = [*material.records, *stage.guessed]
            labels = Profiles(
                records, material.labels, settings.profiles, settings.seed, len(stage.guessed)
            ).labels
        held_out = {name: scores.astype("float32") for name, scores in stage.held_out.items()}
        verdict, values = None, {}
        if self.old.manifest["reranker"]:
            values = self.old.json(f"{RERANKER}.json")
            verdict = self._moves.verdict(read_verdict(values["verdict"]))
            held_out |= self._moves.reranked(self.old.arrays(HELD_OUT), stage)
        with_pool = bool(stage.recall.student)
        gates = default_gates(held_out, stage.recall, verdict, material, settings, with_pool=with_pool)
        if verdict:
            examples = CandidateTexts.gather(labels, material.records, settings.seed).examples
            values["verdict"] = asdict(replace(verdict, reach=gates.reach))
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

    def _first_stage(self) -> Recalled:
        material, settings, source = self.material, self.settings, FolderFeatures(self.old, self.device)
        nothing_held = np.zeros(len(material.records), dtype=bool)
        return fit_first_stage(material, nothing_held, settings, source, self.progress)


def _carry(source: Path, target: Path, *, link: bool) -> None:
    """A link takes no time and no room, but not every file system has them."""
    try:
        (os.link if link else shutil.copyfile)(source, target)
    except OSError:
        shutil.copyfile(source, target)
