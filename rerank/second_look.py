"""Training the second stage: tune the reranker, export it, and weigh it on rows that it never saw."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from paircore.errors import DataError
from paircore.model_folder import write_arrays
from paircore.progress import Progress
from paircore.records import Record
from paircore.runtime import Graph
from paircore.splits import hold_out, text_key
from pairgen.profiles import Profiles
from pairgen.sampling import sample_pairs
from pairgen.templates import render
from recall.choosing import ranks
from recall.model import Recall
from rerank.candidate_texts import CandidateTexts
from rerank.exporting import export_reranker_graphs
from rerank.material import Material
from rerank.questions import Question, TrainingCandidates, questions_from_pairs
from rerank.reranker import PackedReranker, PairReranker, Reranker
from rerank.storage import RERANKER, graph_name, write_second_look
from rerank.tuning import Tuner
from rerank.verdict import fit_verdict
from rerank.workbench import Reader, Workbench

_MOST_HELD_OUT = 1200
_FEWEST_RIVALS = 3
_PAIRS_A_QUESTION = 8
_SCORED_AT_ONCE = 32


@dataclass
class SecondLookTrainer:
    bench: Workbench
    reader: Reader
    material: Material
    profiles: Profiles
    recall: Recall
    recalled: np.ndarray
    """Recall's held-out chances for the training rows."""
    progress: Progress

    def write(self, folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Returns the manifest's entry, and the held-out scores."""
        settings, records = self.bench.settings.rerank, self.material.records
        texts = CandidateTexts.gather(self.profiles.labels, records, self.bench.settings.seed)
        candidates = TrainingCandidates(records, self.profiles, texts)
        held = self._held_rows()
        with self.progress.step("Making pairs"):
            questions = self._questions(candidates, held)
        reranker = self._tune_and_export(folder, questions)

        dev = self.material.dev[:_MOST_HELD_OUT]
        rows = np.flatnonzero(held)
        recalled = (
            self.recall.score(dev, self.bench.features(dev, self.progress))[1] if dev else self.recalled[rows]
        )
        shortlisted = self.recall.shortlist(recalled)
        if dev:
            asked = [
                (render(record), texts.of(record, np.flatnonzero(own).tolist()))
                for record, own in zip(dev, shortlisted, strict=True)
            ]
        else:
            asked = [(each.text, each.candidates) for each in map(candidates.question, rows, shortlisted)]
        logits = np.zeros(recalled.shape)
        logits[shortlisted] = self._score(reranker, asked)
        targets = texts.labels.targets(dev or [records[row] for row in rows])
        verdict = fit_verdict(recalled, shortlisted, logits, targets, self.recall.threshold, settings)
        entry = write_second_look(
            folder, str(settings.layout), self.reader.part, settings.candidate_tokens, texts, verdict
        )
        held_out = {
            "rows": rows,
            "recalled": recalled,
            "shortlisted": shortlisted,
            "logits": logits,
            "targets": targets,
        }
        return entry, {f"rerank_{name}": array for name, array in held_out.items()}

    def _held_rows(self) -> np.ndarray:
        """The training rows to keep from the reranker: none with a dev file, else a pair set's dev, else a share."""
        records, groups = self.material.records, np.array(self.profiles.groups)
        if self.material.dev or not self.bench.settings.rerank.fuse:
            return np.zeros(len(records), dtype=bool)
        if self.material.pairs:
            dev_keys = {text_key(text) for text in {pair.text_a for pair in self.material.pairs.dev}}
            dev_rows = [row for row, record in enumerate(records) if text_key(record.text) in dev_keys]
            if dev_rows:
                return np.isin(groups, groups[dev_rows[:_MOST_HELD_OUT]])
        share = min(self.bench.settings.rerank.held_out_share, _MOST_HELD_OUT / len(records))
        return hold_out(self.profiles.targets, groups, share, self.bench.settings.seed)

    def _questions(self, candidates: TrainingCandidates, held: np.ndarray) -> list[Question]:
        settings, records = self.bench.settings, self.material.records
        if self.material.pairs is None and settings.rerank.train_on == "candidates":
            asked = self._asked()
            return [
                candidates.question(row, asked[row], held)
                for row in self._within_budget(asked.any(axis=1) & ~held)
            ]
        pairs = (
            self.material.pairs.train
            if self.material.pairs
            else sample_pairs(
                records,
                self.profiles,
                np.argsort(-self.recalled, axis=1)[:, : settings.recall.max_candidates],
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
        # Ordinary pairs share no work, so with a loss that takes them one by one they are best shuffled freely.
        alone = settings.rerank.layout == "pairs" and settings.rerank.loss == "binary"
        barred = {text_key(record.text) for record in unseen}
        return list(questions_from_pairs(pairs, records, barred, 1 if alone else _PAIRS_A_QUESTION))

    def _asked(self) -> np.ndarray:
        """What recall would ask about each row, with its true labels and enough rivals for them."""
        asked = self.recall.shortlist(self.recalled) | self.profiles.targets
        rivals = _FEWEST_RIVALS if self.recall.threshold else self.bench.settings.recall.max_candidates
        return asked | ((ranks(self.recalled) < rivals) & asked.any(axis=1, keepdims=True))

    def _within_budget(self, usable: np.ndarray) -> list[int]:
        """The rows, or a sample of them that is sure to outlast the budget."""
        rows = np.random.default_rng(self.bench.settings.seed).permutation(np.flatnonzero(usable))
        return rows[: self.bench.settings.rerank.token_budget // 6 + 1].tolist()

    def _tune_and_export(self, folder: Path, questions: list[Question]) -> Reranker:
        bench, reader, limit = self.bench, self.reader, self.bench.settings.rerank.candidate_tokens
        if not questions:
            raise DataError(
                "No pairs are left to train the reranker on. Add labelled texts or pairs, or use --preset fast."
            )
        tuner = Tuner(bench, reader)
        tuner.tune(questions, self.progress)
        model = tuner.model
        with self.progress.step("Exporting the reranker"):
            write_arrays(folder / f"{RERANKER}.tuned.safetensors", model.tuned_weights())
            text_side = (
                reader.backbone.encoder,
                lambda precision: bench.folder / graph_name(reader.part, precision),
            )
            export_reranker_graphs(
                bench.targets(folder, RERANKER),
                model,
                reader.format,
                limit,
                [(question.text, question.candidates) for question in questions],
                text_side if reader.cache else None,
            )
        graph = Graph(folder / graph_name(RERANKER, bench.precision), bench.device)
        return (
            PackedReranker(reader.cache.encoder, graph, limit)
            if reader.cache
            else PairReranker(reader.format, graph, limit)
        )

    def _score(self, reranker: Reranker, asked: list[tuple[str, list[str]]]) -> np.ndarray:
        asked = [each for each in asked if each[1]]
        logits = [np.zeros(0)]
        with self.progress.step("Weighing the reranker", len(asked)) as advance:
            for start in range(0, len(asked), _SCORED_AT_ONCE):
                texts, candidates = zip(*asked[start : start + _SCORED_AT_ONCE], strict=True)
                logits += reranker.logits(texts, candidates)
                advance(len(texts))
        return np.concatenate(logits)
