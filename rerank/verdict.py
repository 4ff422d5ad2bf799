"""Weighing the reranker's logits against recall's chances, and knowing when recall is enough."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from paircore.settings import RerankSettings
from recall.choosing import answers
from recall.fusion import Fusion

_EXPECTED_WEIGHTS = (0.8, 0.4)
_FEWEST_ROWS_FOR_A_GATE = 30
_TINY = 1e-9


@dataclass(frozen=True)
class Verdict:
    fusion: Fusion
    fused: bool
    """If not, the reranker alone decides among the candidates."""
    match: Fusion
    """From one logit to the chance that the pair matches, with no help from recall."""
    sure_margin: float | None
    """`auto` does not rerank a row whose margin is above this. `None` if it reranks every row."""

    def chances(self, recalled: np.ndarray, shortlisted: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Every label's final chance. `logits` matter only where `shortlisted`."""
        multi_label = self.fusion.multi_label
        chances = self.fusion.chances(_evidence(recalled, logits, multi_label), shortlisted)
        if not self.fused:
            return chances
        if not multi_label:
            chances *= (recalled * shortlisted).sum(axis=1, keepdims=True)
        return np.where(shortlisted, chances, recalled)

    def doubts(self, recalled: np.ndarray, shortlisted: np.ndarray, threshold: float | None) -> np.ndarray:
        """The rows that are worth reranking."""
        if self.sure_margin is None:
            return shortlisted.any(axis=1)
        return _margins(recalled, shortlisted, threshold) <= self.sure_margin


def fit_verdict(
    recalled: np.ndarray,
    shortlisted: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    threshold: float | None,
    settings: RerankSettings,
) -> Verdict:
    """From rows that neither recall nor the reranker had learnt from when they were scored."""
    multi_label = threshold is not None
    if not settings.fuse:
        return Verdict(Fusion([0.0, 1.0], 0.0, multi_label), False, Fusion([1.0], 0.0, True), None)
    evidence = _evidence(recalled, logits, multi_label)
    fusion = Fusion.fit(evidence, targets, _EXPECTED_WEIGHTS, multi_label=multi_label, among=shortlisted)
    match = Fusion.fit(logits[..., None], targets, [1.0], multi_label=True, among=shortlisted)
    ungated = Verdict(fusion, True, match, None)
    if len(targets) < _FEWEST_ROWS_FOR_A_GATE:
        return ungated

    # What skipping a row would cost is taken from the calibrated chances, not from its one true answer,
    # which would make the gate as noisy as the few rows that the reranker changes.
    final = ungated.chances(recalled, shortlisted, logits)
    changes = answers(final, threshold).astype(int) - answers(recalled, threshold)
    losses = ((final - (threshold or 0)) * changes).sum(axis=1) / max(targets.sum(), 1)
    margins = _margins(recalled, shortlisted, threshold)
    surest_first = np.argsort(-margins)
    skipped = int((np.cumsum(losses[surest_first]) <= settings.max_loss).sum())
    if skipped == 0:
        return ungated
    last_skipped = margins[surest_first[skipped - 1]]
    return Verdict(fusion, True, match, float(min(last_skipped, 50.0)))


def _log_odds(chances: np.ndarray, multi_label: bool) -> np.ndarray:
    return (logit if multi_label else np.log)(np.clip(chances, _TINY, 1 - _TINY))


def _evidence(recalled: np.ndarray, logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return np.stack([_log_odds(recalled, multi_label), logits], axis=-1)


def _margins(recalled: np.ndarray, shortlisted: np.ndarray, threshold: float | None) -> np.ndarray:
    """How far, in log odds, the reranker would have to move a candidate to change the answer."""
    odds = _log_odds(recalled, threshold is not None)
    if threshold is not None:
        return np.where(shortlisted, np.abs(odds - logit(threshold)), np.inf).min(axis=1)
    second, best = np.sort(np.where(shortlisted, odds, -np.inf), axis=1)[:, -2:].T
    return best - second
