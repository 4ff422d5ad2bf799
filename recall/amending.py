"""Changing the labels of a recall that can't be fitted again, because the pool that taught it is gone.

Each scorer keeps its scores, and gains a ridge fitted to what it gets wrong about the new lessons.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from paircore.settings import Settings
from recall.encoder import EncoderScorer
from recall.lexical import LexicalScorer
from recall.lexical_features import LexicalFeatures, all_cosines
from recall.model import Recall, assemble_recall
from recall.ngrams import Ngrams
from recall.scorer import Lessons, Scorer
from recall.solvers import kernel_ridge


@dataclass(frozen=True)
class Amendment:
    lessons: Lessons
    encoded: np.ndarray | None
    columns: np.ndarray
    """A mask of old labels × new labels."""
    old_rows: np.ndarray
    """Each labelled row's place in the old held-out scores, or -1."""
    new: np.ndarray
    """A mask of the lessons that recall has yet to learn."""
    settings: Settings

    def of(self, recall: Recall, held_out: Mapping[str, np.ndarray]) -> tuple[Recall, dict[str, np.ndarray]]:
        """Recall for the new labels, and its held-out scores."""
        fitted = [self._amend(each, held_out["recall"][..., at]) for at, each in enumerate(recall.scorers)]
        scores = {"recall": np.stack([own for _, own in fitted], axis=-1)}
        scorers = [scorer for scorer, _ in fitted]
        amended = assemble_recall(scorers, scores["recall"], self.lessons, self.settings, balanced=True)
        if isinstance(recall.student, LexicalScorer):
            student, own = self._amend(recall.student, held_out["student"][..., 0])
            scores["student"] = own[..., None]
            amended = replace(amended, student=student, lexical_fusion=recall.lexical_fusion)
        return amended, scores

    def _amend(self, scorer: Scorer, held_out: np.ndarray) -> tuple[Scorer, np.ndarray]:
        assert isinstance(scorer, LexicalScorer | EncoderScorer)
        moves = self.columns.astype(scorer.weights.dtype)
        scorer = replace(scorer, weights=scorer.weights @ moves, bias=scorer.bias @ moves)
        scores = scorer.score(self.lessons.records, self.encoded)
        errors = (self.lessons.targets - scores) * self.new[:, None]
        amend = self._lexical if isinstance(scorer, LexicalScorer) else self._encoder
        amended, corrections = amend(scorer, errors)  # type: ignore[arg-type]
        rows, known = self.lessons.labelled, self.old_rows >= 0
        scores[:rows][known] = held_out[self.old_rows[known]] @ moves
        return amended, (scores + corrections)[:rows].astype(np.float64)

    def _lexical(self, scorer: LexicalScorer, errors: np.ndarray) -> tuple[Scorer, np.ndarray]:
        scorer = _widened(scorer, LexicalFeatures.fit(self.lessons.records, self.settings))
        rows = scorer.features(self.lessons.records)
        found, held_out = kernel_ridge(all_cosines(rows), self.lessons, self.settings.lexical.ridge, errors)
        return replace(scorer, weights=scorer.weights + rows.T @ found), held_out

    def _encoder(self, scorer: EncoderScorer, errors: np.ndarray) -> tuple[Scorer, np.ndarray]:
        assert self.encoded is not None
        records, count = self.lessons.records, len(self.encoded)
        pulls = scorer.neighbourhood.pulls(records) if scorer.neighbourhood else None
        own = replace(scorer, features=self.encoded, pulls=pulls, weights=np.eye(count), bias=np.zeros(count))
        kernel = own.score(records, self.encoded)
        found, held_out = kernel_ridge(kernel, self.lessons, self.settings.encoder.ridge, errors)
        # The lessons' features come first, as always, and a text that is in both parts is kept once.
        place = {row.tobytes(): at for at, row in enumerate(self.encoded)}
        places = np.array([place.get(row.tobytes(), -1) for row in scorer.features])
        np.add.at(found, places[places >= 0], scorer.weights[places >= 0])

        def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return np.concatenate([first.astype(second.dtype), second[places < 0]])

        return replace(
            scorer,
            features=joined(self.encoded, scorer.features),
            weights=joined(found, scorer.weights),
            pulls=None if pulls is None or scorer.pulls is None else joined(pulls, scorer.pulls),
        ), held_out


def _widened(scorer: LexicalScorer, fresh: LexicalFeatures) -> LexicalScorer:
    """With the n-grams that it has never met, which as yet weigh nothing, so that no score changes."""
    views, known = [], []
    for view in scorer.features.views:
        old, met = view.ngrams, [each.ngrams.hashes for each in fresh.views if each.field == view.field]
        hashes = np.unique(np.concatenate([old.hashes, *met]))
        known.append(np.isin(hashes, old.hashes))
        rarity = np.full(len(hashes) + 1, old.rarity[-1])
        rarity[:-1][known[-1]] = old.rarity[:-1]
        views.append(replace(view, ngrams=Ngrams(old.longest, hashes, rarity)))
    weights = np.zeros((sum(map(len, known)), len(scorer.bias)), dtype=scorer.weights.dtype)
    weights[np.concatenate(known)] = scorer.weights
    return LexicalScorer(LexicalFeatures(views), weights, scorer.bias)
