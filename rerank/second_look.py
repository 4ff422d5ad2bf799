"""Training the second stage: tune the reranker, weigh it on rows that it has not seen, and export it."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from paircore.errors import DataError
from paircore.model_folder import write_arrays
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import text_key
from pairgen.profiles import Profiles
from pairgen.sampling import sample_pairs
from pairgen.templates import render
from pairtrain.checkpoint import Checkpoint
from recall.choosing import ranks
from rerank.candidate_texts import CandidateTexts
from rerank.cross_encoder import CrossEncoder
from rerank.exporting import export_reranker_graphs
from rerank.material import MOST_HELD_OUT, Material
from rerank.pool_training import Recalled
from rerank.questions import Question, TrainingCandidates, questions_from_pairs
from rerank.storage import RERANKER
from rerank.tuning import Tuner
from rerank.verdict import Verdict, fit_verdict
from rerank.workbench import Reader, Workbench

_FEWEST_RIVALS = 3
_PAIRS_A_QUESTION = 8
_SAMPLE_QUESTIONS = 100

Exam = tuple[list[Question], dict[str, np.ndarray]]
"""Questions about unseen rows, and what recall and the truth say of those rows."""


@dataclass(frozen=True)
class Tuned:
    model: CrossEncoder
    questions: list[Question]
    """Those that it learnt from."""
    texts: CandidateTexts
    verdict: Verdict
    held_out: dict[str, np.ndarray]
    """The scores of the rows that it was weighed on."""


@dataclass
class SecondLookTrainer:
    bench: Workbench
    reader: Reader
    material: Material
    profiles: Profiles
    """Of the labelled rows, and then the guessed ones."""
    first_stage: Recalled
    checkpoint: Checkpoint | None
    progress: Progress

    def write(self, folder: Path, held: np.ndarray) -> tuple[CandidateTexts, Verdict, dict[str, np.ndarray]]:
        """Export the reranker. `held` masks the rows to weigh it on, whose scores are returned."""
        tuned = self.tune(held)
        with self.progress.step("Exporting the reranker"):
            self._export(folder, tuned.model, tuned.questions or self._sample_questions(tuned.texts))
        return tuned.texts, tuned.verdict, {f"rerank_{name}": array for name, array in tuned.held_out.items()}

    def tune(self, held: np.ndarray) -> Tuned:
        settings = self.bench.settings.rerank
        texts = CandidateTexts.gather(self.profiles.labels, self.material.records, self.bench.settings.seed)
        candidates = TrainingCandidates(self.records, self.profiles, texts)
        held = np.pad(held, (0, len(self.first_stage.guessed)))
        exam, held_out = self._dev_exam(texts) if self.material.dev else self._held_exam(candidates, held)
        if folds := self.material.rerank_folds(self.bench.settings):
            tuner, questions, logits = self._tune_on_folds(candidates, folds, held, exam)
        else:
            tuner = self._tuner(RERANKER, "Tuning the reranker")
            questions, held_questions = self._lessons(candidates, held)
            logits = tuner.tune(questions, held_questions, exam, self._budget, self.progress)
        held_out["logits"] = np.zeros(held_out["recalled"].shape)
        held_out["logits"][held_out["shortlisted"]] = logits
        glanced, label_counts = held_out.pop("glanced"), self.profiles.targets.sum(axis=0)
        verdict = fit_verdict(
            **held_out,
            label_counts=label_counts,
            threshold=self.first_stage.recall.threshold,
            settings=settings,
        )
        held_out |= {"rows": np.flatnonzero(held), "glanced": glanced}
        return Tuned(tuner.model, questions, texts, verdict, held_out)

    @property
    def records(self) -> list[Record]:
        return [*self.material.records, *self.first_stage.guessed]

    @property
    def dev_rows(self) -> list[Record]:
        """Those that the reranker is weighed on."""
        order = np.random.default_rng(self.bench.settings.seed).permutation(len(self.material.dev))
        return [self.material.dev[row] for row in order[:MOST_HELD_OUT]]

    @property
    def _budget(self) -> int:
        return self.bench.settings.rerank.budget_for(len(self.records))

    def _tuner(self, part: str, title: str) -> Tuner:
        return Tuner(self.bench, self.reader, self.checkpoint and self.checkpoint.part(part), title)

    def _tune_on_folds(
        self, candidates: TrainingCandidates, folds: list[np.ndarray], held: np.ndarray, exam: list[Question]
    ) -> tuple[Tuner, list[Question], np.ndarray]:
        """The mean of a tuning without each fold, which costs no more to run than one of them.

        Each `held` row is scored by the tuning that went without it, and dev rows by the mean.
        """
        row_of_logit = np.repeat(np.arange(len(exam)), [len(each.candidates) for each in exam])
        logits = np.zeros(len(row_of_logit))
        total: dict[str, np.ndarray] = {}
        for number, fold in enumerate(folds, 1):
            tuner = self._tuner(f"{RERANKER}-{number}", f"Tuning the reranker, fold {number} of {len(folds)}")
            questions, own = self._lessons(candidates, fold)[0], fold[held]
            logits[np.isin(row_of_logit, np.flatnonzero(own))] = tuner.tune(
                questions, [], list(compress(exam, own)), self._budget, self.progress, keep=True
            )
            total = {
                name: total.get(name, 0) + weight for name, weight in tuner.model.tuned_weights().items()
            }
        tuner.model.set_tuned_weights({name: weight / len(folds) for name, weight in total.items()})
        return tuner, questions, tuner.logits(exam).numpy() if self.material.dev else logits

    def _lessons(
        self, candidates: TrainingCandidates, held: np.ndarray
    ) -> tuple[list[Question], list[Question]]:
        with self.progress.step("Making pairs"):
            questions, held_questions = self._questions(candidates, held)
        if not questions and self.material.records:
            raise DataError("No pairs are left to train the reranker on. Add texts, or use --preset fast.")
        return questions, held_questions

    def _held_exam(self, candidates: TrainingCandidates, held: np.ndarray) -> Exam:
        recalled = self.first_stage.chances[held]
        shortlisted = self.first_stage.recall.shortlist(recalled)
        questions = list(map(candidates.question, np.flatnonzero(held).tolist(), shortlisted))
        scores = self.first_stage.held_out
        lexical = scores.get("student", scores["recall"][..., :1])[np.flatnonzero(held)]
        return questions, {
            "glanced": self.first_stage.recall.lexical_fusion.chances(lexical),
            "recalled": recalled,
            "shortlisted": shortlisted,
            "targets": self.profiles.targets[held],
        }

    def _dev_exam(self, texts: CandidateTexts) -> Exam:
        dev = self.dev_rows
        recalled = self.first_stage.recall.chances(dev, self.bench.features(dev, self.progress))
        shortlisted, targets = self.first_stage.recall.shortlist(recalled), texts.labels.targets(dev)
        questions = [
            Question(render(record), texts.of(record, np.flatnonzero(own).tolist()), carried[own].tolist())
            for record, own, carried in zip(dev, shortlisted, targets, strict=True)
        ]
        glanced = self.first_stage.recall.glance(dev)
        return questions, {
            "glanced": glanced,
            "recalled": recalled,
            "shortlisted": shortlisted,
            "targets": targets,
        }

    def _questions(
        self, candidates: TrainingCandidates, held: np.ndarray
    ) -> tuple[list[Question], list[Question]]:
        """Those to learn from at once, and those of the held-out rows. A pair set is taken as it is."""
        settings, records = self.bench.settings, self.records
        if self.material.pairs is None and (settings.rerank.train_on == "candidates" or not records):
            asked = self._asked()
            usable, labelled = asked.any(axis=1), len(self.material.records)
            questions = [
                replace(candidates.question(row, asked[row], held), guessed=row >= labelled)
                for row in self._within_budget(usable & ~held)
            ]
            return questions, [
                candidates.question(row, asked[row]) for row in np.flatnonzero(usable & held).tolist()
            ]
        pairs = (
            self.material.pairs.train
            if self.material.pairs
            else sample_pairs(
                records,
                self.profiles,
                np.argsort(-self.first_stage.chances, axis=1)[:, : settings.recall.max_candidates],
                positive_share=settings.pairs.train_positive_share,
                negatives=settings.pairs.negatives,
                seed=settings.seed,
            )
        )
        unseen: list[Record] = [
            *self.material.dev,
            *self.material.unseen,
            *(records[row] for row in np.flatnonzero(held)),
        ]
        # Ordinary pairs share no work, so for a loss that takes them one by one, shuffle them freely.
        alone = settings.rerank.layout == "pairs" and settings.rerank.loss == "binary"
        barred = {text_key(record.text) for record in unseen}
        return list(questions_from_pairs(pairs, records, barred, 1 if alone else _PAIRS_A_QUESTION)), []

    def _asked(self) -> np.ndarray:
        """What recall would ask about each row, with its true labels and enough rivals for them."""
        asked = self.first_stage.recall.shortlist(self.first_stage.chances) | self.profiles.targets
        rivals = (
            _FEWEST_RIVALS if self.first_stage.recall.threshold else self.bench.settings.recall.max_candidates
        )
        asked |= (ranks(self.first_stage.chances) < rivals) & asked.any(axis=1, keepdims=True)
        # A label with no rows would only ever be the wrong answer, and the reranker would learn just that.
        return asked & self.profiles.targets.any(axis=0)

    def _sample_questions(self, texts: CandidateTexts) -> list[Question]:
        """To check the export of a reranker that had no rows to learn from."""
        columns = range(min(len(texts.labels), _PAIRS_A_QUESTION))
        return [
            Question(render(record), texts.of(record, columns), [])
            for record in self.material.samples[-_SAMPLE_QUESTIONS:]
        ]

    def _within_budget(self, usable: np.ndarray) -> list[int]:
        """The rows, or a sample of them that is sure to outlast the budget."""
        rows = np.random.default_rng(self.bench.settings.seed).permutation(np.flatnonzero(usable))
        return rows[: self._budget // 6 + 1].tolist()

    def _export(self, folder: Path, model: CrossEncoder, questions: list[Question]) -> None:
        bench, reader = self.bench, self.reader
        write_arrays(folder / f"{RERANKER}.tuned.safetensors", model.tuned_weights())
        export_reranker_graphs(
            bench.exporter,
            folder,
            model,
            reader.format,
            bench.settings.rerank.candidate_tokens,
            [(question.text, question.candidates) for question in questions],
            text_part=reader.part if reader.cache else None,
            competing=self.first_stage.recall.threshold is None,
        )
