"""Training the rerank stage: tune the reranker, fit its fusion on held-out rows, and export it."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from labelpair_recall.shortlist import ranks
from labelpair_rerank.candidate_texts import CandidateTexts
from labelpair_rerank.fusion import FEWEST_ROWS_FOR_WEIGHTS, RerankFusion, fit_rerank_fusion
from labelpair_rerank.training.cross_encoder import CrossEncoder
from labelpair_rerank.training.export import export_reranker_graphs
from labelpair_rerank.training.groups import TrainingCandidates, TrainingGroup, groups_from_pairs
from labelpair_rerank.training.tuning import EarlyStop, Tuner
from paircascade.scores import RerankScores
from paircascade.storage.save import RerankerState
from paircascade.training.data import MOST_HELD_OUT, TrainingData
from paircascade.training.feature_extractor import FeatureExtractor, TextTower
from paircascade.training.pool import RecallStage
from paircore.errors import DataError
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import shares_group, text_key
from paircore.store.graphs import RERANKER
from paircore.store.model_folder import write_arrays
from pairgen.profiles import Profiles
from pairgen.sampling import sample_pairs
from pairgen.templates import render
from pairtrain.checkpoint import Checkpoint

_FEWEST_CANDIDATES = 3
_PAIRS_A_GROUP = 8
_SAMPLE_GROUPS = 100
_FEWEST_TO_JUDGE, _FEWEST_TO_JUDGE_BESIDE_RULES = 50, 15
_TRIAL_SHARE, _QUICK_TRIAL_SHARE = 1 / 3, 1 / 6
_QUICK_TRIAL_CANDIDATES = 4

ValidationSet = tuple[list[TrainingGroup], RerankScores]
"""Held-out rows with their candidates, and their scores, which have no logits yet."""


@dataclass(frozen=True)
class Tuned:
    """A tuned cross-encoder, before its export."""

    model: CrossEncoder
    training_groups: list[TrainingGroup]
    """Those that it learnt from."""
    texts: CandidateTexts
    rerank_fusion: RerankFusion
    held_out: RerankScores


@dataclass
class RerankStageTrainer:
    """Trains the reranker on the candidates that a fitted recall gives."""

    extractor: FeatureExtractor
    tower: TextTower
    training_data: TrainingData
    profiles: Profiles
    """Of the labelled rows, and then the pseudo-labelled ones."""
    recall_stage: RecallStage
    checkpoint: Checkpoint | None
    progress: Progress

    def write(self, folder: Path, held: np.ndarray) -> tuple[RerankerState, RerankScores]:
        """Export the reranker. `held` masks the rows to fit its fusion on, whose scores are returned."""
        tuned = self.tune(held)
        with self.progress.step("Exporting the reranker"):
            self._export(folder, tuned.model, tuned.training_groups or self._sample_groups(tuned.texts))
        settings, tower = self.extractor.settings.rerank, self.tower
        assert settings.layout
        tokens, examples = (settings.candidate_tokens, tower.document_tokens), tuned.texts.examples
        template = tuned.model.format.template if settings.layout == "pairs" else None
        state = RerankerState(settings.layout, tower.part, *tokens, tuned.rerank_fusion, examples, template)
        return state, tuned.held_out

    def tune(self, held: np.ndarray) -> Tuned:
        settings = self.extractor.settings.rerank
        texts = CandidateTexts.gather(
            self.profiles.labels, self.training_data.records, self.extractor.settings.seed
        )
        candidates = TrainingCandidates(self.records, self.profiles, texts)
        held = np.pad(held, (0, len(self.recall_stage.pseudo_labelled)))
        validation, held_out = (
            self._dev_validation(texts)
            if self.training_data.dev
            else self._held_out_validation(candidates, held)
        )

        def fitted(logits: np.ndarray) -> RerankFusion:
            held_out.logits[held_out.shortlisted] = logits
            scores = held_out.recalled, held_out.shortlisted, held_out.logits, held_out.targets
            counts = self.profiles.targets[: len(self.training_data.records)].sum(axis=0)
            # A reranker's gain comes from the labels' words, which a rule scorer has matched already.
            fewest = _FEWEST_TO_JUDGE_BESIDE_RULES if self.recall_stage.recall.has_rules else _FEWEST_TO_JUDGE
            return fit_rerank_fusion(*scores, counts, self.recall_stage.recall.threshold, settings, fewest)

        if folds := self.training_data.rerank_folds(self.extractor.settings):
            tuner, training_groups, logits = self._tune_on_folds(candidates, folds, held, validation)
        else:
            tuner = self._tuner(RERANKER, "Tuning the reranker")
            training_groups, held_groups = self._training_groups(candidates, held)
            share = self._trial_share
            stop = EarlyStop(share, lambda logits: fitted(logits).helps) if share else None
            logits = tuner.tune(
                training_groups, held_groups, validation, self._budget, self.progress, early_stop=stop
            )
        rerank_fusion = fitted(logits)
        is_blind = rerank_fusion.fused and not settings.epochs and len(validation) < FEWEST_ROWS_FOR_WEIGHTS
        # Where each label is judged by itself, the level of the logits counts, and every model has its own.
        if is_blind and (rerank_fusion.fusion.multi_label or not tuner.model.has_own_head):
            rerank_fusion = replace(rerank_fusion, helps=False)
            self.progress.note("No rows can weigh the untuned reranker, so it runs only if asked for.")
        elif not rerank_fusion.helps:
            self.progress.note("Held-out rows show no gain from the reranker, so it runs only if asked for.")
        return Tuned(tuner.model, training_groups, texts, rerank_fusion, held_out)

    @property
    def records(self) -> list[Record]:
        return [*self.training_data.records, *self.recall_stage.pseudo_labelled]

    @property
    def _may_stop_early(self) -> bool:
        """Not for one who gives pairs or a budget, or trades no accuracy for speed: they want it tuned."""
        settings = self.extractor.settings
        is_wanted = self.training_data.pairs or settings.rerank.token_budget or not settings.rerank.fuse
        return not is_wanted and settings.max_loss_for(for_speed=False) > 0

    @property
    def _has_quick_trial(self) -> bool:
        """Without names, candidates are long and only repeat what recall has learnt, so they seldom help."""
        is_tuned_once = not self.training_data.rerank_folds(self.extractor.settings)
        return (
            self._may_stop_early
            and is_tuned_once
            and not any(each.wording for each in self.profiles.labels.own)
        )

    @property
    def _trial_share(self) -> float | None:
        """How much of the tuning is done before held-out rows may stop it. `None` is all."""
        if self._has_quick_trial:
            return _QUICK_TRIAL_SHARE
        # What names add may show only late in the tuning, unless rules have matched their words already.
        return _TRIAL_SHARE if self._may_stop_early and self.recall_stage.recall.has_rules else None

    @property
    def _budget(self) -> int:
        return self.extractor.settings.rerank.budget_for(len(self.records))

    def _tuner(self, part: str, title: str) -> Tuner:
        tower, checkpoint = self.tower, self.checkpoint and self.checkpoint.part(part)
        settings, device = self.extractor.settings, self.extractor.training_device
        return Tuner(tower.backbone, tower.format, tower.cache, settings, device, checkpoint, title)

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
            if number < len(folds):
                del tuner  # Or two models would be in memory while the next one loads.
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

    def _validation_scores(self, rows: np.ndarray, targets: np.ndarray) -> RerankScores:
        scores = self.recall_stage.rerank_scores(rows, targets)
        if self._has_quick_trial and self.recall_stage.recall.threshold is None:
            scores.shortlisted[ranks(scores.recalled) >= _QUICK_TRIAL_CANDIDATES] = False
        return scores

    def _held_out_validation(self, candidates: TrainingCandidates, held: np.ndarray) -> ValidationSet:
        scores = self._validation_scores(np.flatnonzero(held), self.profiles.targets)
        return list(map(candidates.group, scores.rows.tolist(), scores.shortlisted)), scores

    def _dev_validation(self, texts: CandidateTexts) -> ValidationSet:
        data = self.training_data
        order = np.random.default_rng(self.extractor.settings.seed).permutation(len(data.dev))
        chosen = np.sort(order[:MOST_HELD_OUT])
        scores = self._validation_scores(len(data.records) + chosen, data.held_out_targets)
        dev = [data.dev[row] for row in chosen.tolist()]
        self.extractor.features(dev, self.progress)  # Their keys and values are then kept.
        groups = [
            TrainingGroup(
                render(record), texts.of(record, np.flatnonzero(own).tolist()), carried[own].tolist()
            )
            for record, own, carried in zip(dev, scores.shortlisted, scores.targets, strict=True)
        ]
        return groups, scores

    def _groups(
        self, candidates: TrainingCandidates, held: np.ndarray
    ) -> tuple[list[TrainingGroup], list[TrainingGroup]]:
        """Those to learn from at once, and those of the held-out rows. A pair set is taken as it is."""
        settings, records = self.extractor.settings, self.records
        if self.training_data.pairs is None and (settings.rerank.train_on == "candidates" or not records):
            shortlisted = self._training_candidates()
            usable, labelled = shortlisted.any(axis=1), len(self.training_data.records)
            training_groups = [
                replace(candidates.group(row, shortlisted[row], held), pseudo_labelled=row >= labelled)
                for row in self._within_budget(usable & ~held)
            ]
            return training_groups, [
                candidates.group(row, shortlisted[row]) for row in np.flatnonzero(usable & held).tolist()
            ]
        pairs = (
            self.training_data.pairs.train
            if self.training_data.pairs
            else sample_pairs(
                records,
                self.profiles,
                np.argsort(-self.recall_stage.probabilities, axis=1)[:, : settings.recall.max_candidates],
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
        unseen += compress(records, shares_group(records, unseen))
        excluded = {text_key(record.text) for record in unseen}
        return list(groups_from_pairs(pairs, records, excluded, 1 if alone else _PAIRS_A_GROUP)), []

    def _training_candidates(self) -> np.ndarray:
        """A mask of each row's candidates from recall, with its true labels and enough hard negatives."""
        recall, probabilities = self.recall_stage.recall, self.recall_stage.probabilities
        shortlisted = recall.shortlist(probabilities) | self.profiles.targets
        fewest = _FEWEST_CANDIDATES if recall.threshold else self.extractor.settings.recall.max_candidates
        shortlisted |= (ranks(probabilities) < fewest) & shortlisted.any(axis=1, keepdims=True)
        # A label with no rows would only ever be the wrong answer, and the reranker would learn just that.
        return shortlisted & self.profiles.targets.any(axis=0)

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
        extractor, tower = self.extractor, self.tower
        write_arrays(folder / f"{RERANKER}.tuned.safetensors", model.tuned_weights())
        export_reranker_graphs(
            extractor.exporter,
            folder,
            model,
            [(group.text, group.candidates) for group in training_groups],
            text_part=tower.part if tower.cache else None,
            competing=self.recall_stage.recall.threshold is None,
        )
