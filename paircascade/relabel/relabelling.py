"""A model folder for other labels or rows. Recall is fitted again; the graphs stay, so no torch is needed."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from labelpair_recall.storage import CLASSIFIER, REGISTERED_PREFIX, SELF_INFLUENCE, check_versions
from labelpair_rerank.candidate_texts import CandidateTexts
from paircascade.relabel.remapping import LabelRemapping
from paircascade.storage.features import FolderFeatures
from paircascade.storage.save import (
    HEADINGS,
    RerankerState,
    read_dev_rows,
    read_held_out,
    read_labels,
    read_training_rows,
    write_held_out,
    write_rows,
)
from paircascade.training.assembly import assemble, profile_labels
from paircascade.training.data import TrainingData
from paircascade.training.recall_stage import checked_stage, fit_recall_stage
from paircore.errors import ModelError
from paircore.labels import LabelSet
from paircore.progress import Progress
from paircore.settings.schema import Settings
from paircore.splits import shares_group
from paircore.store.graphs import PRECISIONS
from paircore.store.history import successors_of
from paircore.store.manifest import Manifest
from paircore.store.model_folder import ModelFolder


@dataclass
class Relabelling:
    """Writes the model that `old` becomes with the labels and rows of `training_data`."""

    old: ModelFolder
    training_data: TrainingData
    successors: dict[str, str | None]
    """For the old ids that are gone: the id that took each one's place, if any did."""
    settings: Settings
    device: str
    progress: Progress

    def write(self, folder: Path, *, in_place: bool) -> Manifest:
        """Returns the manifest's entries that change. `in_place` is whether the old folder will go."""
        parts, stale = Manifest(), {HEADINGS}
        if self._remapping.change_nothing:
            write_rows(folder, self.training_data.labels, self._same_profiles(), self.training_data.records)
            write_held_out(folder, read_held_out(self.old), self._remapping.after.dev)
        else:
            check_versions(self.old)
            self._give_up_classifiers(in_place)
            parts = self._refit(folder)
            scorers = (f"{each['type']}." for each in self.old.manifest["scorers"])
            refitted = (*scorers, CLASSIFIER, "student.", SELF_INFLUENCE, REGISTERED_PREFIX)
            stale |= {name for name in self.old.names if name.startswith(refitted)}
        with self.progress.step("Writing the model"):
            for name in set(self.old.names) - stale - {path.name for path in folder.iterdir()}:
                _carry(self.old.file(name), folder / name, link=in_place)
        return parts

    @cached_property
    def _remapping(self) -> LabelRemapping:
        before = TrainingData(read_training_rows(self.old), read_labels(self.old), read_dev_rows(self.old))
        # A dev row whose label is removed now fits none, so that any answer for it counts as wrong.
        dev = [replace(row, labels=successors_of(row.labels or (), self.successors)) for row in before.dev]
        # A new example may be a dev row, and a label may have become a heading.
        after = self.training_data
        unseen = compress(dev, ~shares_group(dev, after.records))
        dev = [row for row in unseen if after.labels.column.keys() >= set(row.labels or ())]
        return LabelRemapping(before, replace(after, dev=dev), self.successors, self.settings)

    def _give_up_classifiers(self, in_place: bool) -> None:
        if not any(scorer["type"] == CLASSIFIER for scorer in self.old.manifest["scorers"]):
            return
        if in_place and not self.settings.has_only_preset_classifier:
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

    def _refit(self, folder: Path) -> Manifest:
        training_data = self._remapping.after.preprocessed(self.old.preprocessing)
        settings, records = self.settings, training_data.records
        reranker, rerank_scores = RerankerState.read(self.old), None
        source, nothing_held = FolderFeatures(self.old, self.device), np.zeros(len(records), dtype=bool)
        stage = fit_recall_stage(training_data, nothing_held, settings, source, self.progress)
        stage = checked_stage(stage, training_data, settings, source, self.progress)
        labels = profile_labels(training_data, stage, settings, self.progress).labels
        if reranker and (old_scores := read_held_out(self.old).rerank):
            rerank_scores = self._remapping.rerank_scores(old_scores, stage)
            reranker = replace(
                reranker,
                rerank_fusion=self._remapping.rerank_fusion(reranker.rerank_fusion),
                examples=CandidateTexts.gather(labels, records, settings.seed).examples,
            )
        parts = assemble(folder, training_data, settings, labels, stage, reranker, rerank_scores)
        if precisions := self.old.manifest.get(PRECISIONS):
            parts[PRECISIONS] = {
                wanted: {part: actual for part, actual in own.items() if not part.startswith(CLASSIFIER)}
                for wanted, own in precisions.items()
            }
        return parts


def _carry(source: Path, target: Path, *, link: bool) -> None:
    """A link takes no time and no room, but not every file system has them."""
    try:
        (os.link if link else shutil.copyfile)(source, target)
    except OSError:
        shutil.copyfile(source, target)
