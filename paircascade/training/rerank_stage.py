"""Training the second stage: tune the reranker, weigh it on rows that it has not seen, and export it."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from labelpair_recall.shortlist import ranks
from labelpair_rerank.candidates import CandidateTexts
from labelpair_rerank.fusion import RerankFusion, fit_rerank_fusion
from labelpair_rerank.training.cross_encoder import CrossEncoder
from labelpair_rerank.training.export import export_reranker_graphs
from labelpair_rerank.training.groups import TrainingCandidates, TrainingGroup, groups_from_pairs
from paircascade.training.data import MOST_HELD_OUT, TrainingData
from paircascade.training.feature_extractor import FeatureExtractor, Reader
from paircascade.training.pool import RecallStage
from paircascade.training.tuning import Tuner
from paircore.errors import DataError
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import text_key
from paircore.store.graphs import RERANKER
from paircore.store.model_folder import write_arrays
from pairgen.profiles import Profiles
from pairgen.sampling import sample_pairs
from pairgen.templates import render
from pairtrain.checkpoint import Checkpoint

_FEWEST_RIVALS = 3
_PAIRS_A_GROUP = 8
_SAMPLE_GROUPS = 100

ValidationSet = tuple[list[TrainingGroup], dict[str, np.ndarray]]
"""Questions about unseen rows, and what recall and the truth say of those rows."""


@dataclass(frozen=True)
class Tuned:
    model: CrossEncoder
    training_groups: list[TrainingGroup]
    """Those that it learnt from."""
    texts: CandidateTexts
    rerank_fusion: RerankFusion
    held_out: dict[str, np.ndarray]
    """The scores of the rows that it was weighed on."""


@dataclass
class RerankStageTrainer:
    extractor: FeatureExtractor
    reader: Reader
    training_data: TrainingData
    profiles: Profiles
    """Of the labelled rows, and then the guessed ones."""
    first_stage: RecallStage
    checkpoint: Checkpoint | None
    progress: Progress

    def write(
        self, folder: Path, held: np.ndarray
    ) -> tuple[CandidateTexts, RerankFusion, dict[str, np.ndarray]]:
        """Export the reranker. `held` masks the rows to weigh it on, whose scores are returned."""
        tuned = self.tune(held)
        with self.progress.step("Exporting the reranker"):
            self._export(folder, tuned.model, tuned.training_groups or self._sample_groups(tuned.texts))
        return (
            tuned.texts,
            tuned.rerank_fusion,
            {f"rerank_{name}": array for name, array in tuned.held_out.items()},
        )

    def tune(self, held: np.ndarray) -> Tuned:
        settings = self.extractor.settings.rerank
        texts = CandidateTexts.gather(
            self.profiles.labels, self.training_data.records, self.extractor.settings.seed
        )
        candidates = TrainingCandidates(self.records, self.profiles, texts)
        held = np.pad(held, (0, len(self.first_stage.pseudo_labelled)))
        validation, held_out = (
            self._dev_validation(texts)
            if self.training_data.dev
            else self._held_out_validation(candidates, held)
        )
        if folds := self.training_data.rerank_folds(self.extractor.settings):
            tuner, training_groups, logits = self._tune_on_folds(candidates, folds, held, validation)
        else:
            tuner = self._tuner(RERANKER, "Tuning the reranker")
            training_groups, held_groups = self._training_groups(candidates, held)
            logits = tuner.tune(training_groups, held_groups, validation, self._budget, self.progress)
        held_out["logits"] = np.zeros(held_out["recalled"].shape)
        held_out["logits"][held_out["shortlisted"]] = logits
        lexical_prediction, label_counts = held_out.pop("glanced"), self.profiles.targets.sum(axis=0)
        rerank_fusion = fit_rerank_fusion(
            **held_out,
            label_counts=label_counts,
            threshold=self.first_stage.recall.threshold,
            settings=settings,
        )
        held_out |= {"rows": np.flatnonzero(held), "glanced": lexical_prediction}
        return Tuned(tuner.model, training_groups, texts, rerank_fusion, held_out)

    @property
    def records(self) -> list[Record]:
        return [*self.training_data.records, *self.first_stage.pseudo_labelled]

    @property
    def dev_rows(self) -> list[Record]:
        """Those that the reranker is weighed on."""
        order = np.random.default_rng(self.extractor.settings.seed).permutation(len(self.training_data.dev))
        return [self.training_data.dev[row] for row in order[:MOST_HELD_OUT]]

    @property
    def _budget(self) -> int:
        return self.extractor.settings.rerank.budget_for(len(self.records))

    def _tuner(self, part: str, title: str) -> Tuner:
        return Tuner(self.extractor, self.reader, self.checkpoint and self.checkpoint.part(part), title)

    def _tune_on_folds(
        self,
        candidates: TrainingCandidates,
        folds: list[np.ndarray],
        held: np.ndarray,
        validation: list[TrainingGroup],
    ) -> tuple[Tuner, list[TrainingGroup], np.ndarray]:
        """The mean of a tuning without each fold, which costs no more to run than one of them.

        Each `held` row is scored by the tuning that went without it, and dev rows by the mean.
        """
        row_of_logit = np.repeat(np.arange(len(validation)), [len(each.candidates) for each in validation])
        logits = np.zeros(len(row_of_logit))
        total: dict[str, np.ndarray] = {}
        for number, fold in enumerate(folds, 1):
            tuner = self._tuner(f"{RERANKER}-{number}", f"Tuning the reranker, fold {number} of {len(folds)}")
            training_groups, own = self._training_groups(candidates, fold)[0], fold[held]
            logits[np.isin(row_of_logit, np.flatnonzero(own))] = tuner.tune(
                training_groups, [], list(compress(validation, own)), self._budget, self.progress, keep=True
            )
            total = {
                name: total.get(name, 0) + weight for name, weight in tuner.model.tuned_weights().items()
            }
        tuner.model.set_tuned_weights({name: weight / len(folds) for name, weight in total.items()})
        return tuner, training_groups, tuner.logits(validation).numpy() if self.training_data.dev else logits

    def _training_groups(
        self, candidates: TrainingCandidates, held: np.ndarray
    ) -> tuple[list[TrainingGroup], list[TrainingGroup]]:
        with self.progress.step("Making pairs"):
            training_groups, held_groups = self._groups(candidates, held)
        if not training_groups and self.training_data.records:
            raise DataError("No pairs are left to train the reranker on. Add texts, or use --preset fast.")
        return training_groups, held_groups

    def _held_out_validation(self, candidates: TrainingCandidates, held: np.ndarray) -> ValidationSet:
        recalled = self.first_stage.probabilities[held]
        shortlisted = self.first_stage.recall.shortlist(recalled)
        training_groups = list(map(candidates.group, np.flatnonzero(held).tolist(), shortlisted))
        scores = self.first_stage.held_out
        lexical = scores.get("student", scores["recall"][..., :1])[np.flatnonzero(held)]
        return training_groups, {
            "glanced": self.first_stage.recall.lexical_fusion.probabilities(lexical),
            "recalled": recalled,
            "shortlisted": shortlisted,
            "targets": self.profiles.targets[held],
        }

    def _dev_validation(self, texts: CandidateTexts) -> ValidationSet:
        dev = self.dev_rows
        recalled = self.first_stage.recall.probabilities(dev, self.extractor.features(dev, self.progress))
        shortlisted, targets = self.first_stage.recall.shortlist(recalled), texts.labels.targets(dev)
        training_groups = [
            TrainingGroup(
                render(record), texts.of(record, np.flatnonzero(own).tolist()), carried[own].tolist()
            )
            for record, own, carried in zip(dev, shortlisted, targets, strict=True)
        ]
        lexical_prediction = self.first_stage.recall.predict_lexical(dev)
        return training_groups, {
            "glanced": lexical_prediction,
            "recalled": recalled,
            "shortlisted": shortlisted,
            "targets": targets,
        }

    def _groups(
        self, candidates: TrainingCandidates, held: np.ndarray
    ) -> tuple[list[TrainingGroup], list[TrainingGroup]]:
        """Those to learn from at once, and those of the held-out rows. A pair set is taken as it is."""
        settings, records = self.extractor.settings, self.records
        if self.training_data.pairs is None and (settings.rerank.train_on == "candidates" or not records):
            asked = self._asked()
            usable, labelled = asked.any(axis=1), len(self.training_data.records)
            training_groups = [
                replace(candidates.group(row, asked[row], held), pseudo_labelled=row >= labelled)
                for row in self._within_budget(usable & ~held)
            ]
            return training_groups, [
                candidates.group(row, asked[row]) for row in np.flatnonzero(usable & held).tolist()
            ]
        pairs = (
            self.training_data.pairs.train
            if self.training_data.pairs
            else sample_pairs(
                records,
                self.profiles,
                np.argsort(-self.first_stage.probabilities, axis=1)[:, : settings.recall.max_candidates],
                positive_share=settings.pairs.train_positive_share,
                negatives=settings.pairs.negatives,
                seed=settings.seed,
            )
        )
        unseen: list[Record] = [
            *self.training_data.dev,
            *self.training_data.unseen,
            *(records[row] for row in np.flatnonzero(held)),
        ]
        # Ordinary pairs share no work, so for a loss that takes them one by one, shuffle them freely.
        alone = settings.rerank.layout == "pairs" and settings.rerank.loss == "binary"
        barred = {text_key(record.text) for record in unseen}
        return list(groups_from_pairs(pairs, records, barred, 1 if alone else _PAIRS_A_GROUP)), []

    def _asked(self) -> np.ndarray:
        """What recall would ask about each row, with its true labels and enough rivals for them."""
        asked = self.first_stage.recall.shortlist(self.first_stage.probabilities) | self.profiles.targets
        rivals = (
            _FEWEST_RIVALS
            if self.first_stage.recall.threshold
            else self.extractor.settings.recall.max_candidates
        )
        asked |= (ranks(self.first_stage.probabilities) < rivals) & asked.any(axis=1, keepdims=True)
        # A label with no rows would only ever be the wrong answer, and the reranker would learn just that.
        return asked & self.profiles.targets.any(axis=0)

    def _sample_groups(self, texts: CandidateTexts) -> list[TrainingGroup]:
        """To check the export of a reranker that had no rows to learn from."""
        columns = range(min(len(texts.labels), _PAIRS_A_GROUP))
        return [
            TrainingGroup(render(record), texts.of(record, columns), [])
            for record in self.training_data.samples[-_SAMPLE_GROUPS:]
        ]

    def _within_budget(self, usable: np.ndarray) -> list[int]:
        """The rows, or a sample of them that is sure to outlast the budget."""
        rows = np.random.default_rng(self.extractor.settings.seed).permutation(np.flatnonzero(usable))
        return rows[: self._budget // 6 + 1].tolist()

    def _export(self, folder: Path, model: CrossEncoder, training_groups: list[TrainingGroup]) -> None:
        extractor, reader = self.extractor, self.reader
        write_arrays(folder / f"{RERANKER}.tuned.safetensors", model.tuned_weights())
        export_reranker_graphs(
            extractor.exporter,
            folder,
            model,
            reader.format,
            extractor.settings.rerank.candidate_tokens,
            [(group.text, group.candidates) for group in training_groups],
            text_part=reader.part if reader.cache else None,
            competing=self.first_stage.recall.threshold is None,
        )
