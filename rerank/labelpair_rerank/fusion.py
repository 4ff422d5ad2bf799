"""Fusing the reranker's logits with recall's probabilities, and knowing when recall is enough."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from labelpair_recall.fusion import Fusion
from labelpair_recall.shortlist import log_odds
from paircore.settings.schema import RerankSettings

_EXPECTED_WEIGHTS = (0.6, 0.5)
_CAUTIOUS_WEIGHTS = (1.0, 0.25)
FEWEST_ROWS_FOR_WEIGHTS = 10
_LEAST_LIKELIHOOD_GAIN = 1.5
"""In nats over all held-out rows. A useless reranker gains that much one time in twenty-five."""
_LEAST_SHARE_KEPT = 0.25
_ROWS_OF_A_RARE_LABEL = 30


@dataclass(frozen=True)
class RerankFusion:
    """Joins recall's probabilities and the reranker's logits, and picks the candidates to rerank."""

    fusion: Fusion
    fused: bool
    """If not, the reranker alone decides among the candidates."""
    match: Fusion
    """From one logit to the probability that the pair matches, with no help from recall."""
    rerank_margin: float | None
    """How far, in log odds, the reranker can be expected to move a candidate. `None` is any distance."""
    logit_adjustment: list[float] | float = 0.0
    """The part of each label's logit that only says how common the label is."""
    helps: bool = True
    """If not, no gain over recall was seen or can be expected, and `auto` does not rerank."""

    def state(self) -> dict[str, Any]:
        fusions = {"fusion": asdict(self.fusion), "fused": self.fused, "match": asdict(self.match)}
        return fusions | {"reach": self.rerank_margin, "leans": self.logit_adjustment, "helps": self.helps}

    @classmethod
    def restore(cls, values: dict[str, Any]) -> "RerankFusion":
        fusion, match = Fusion(**values["fusion"]), Fusion(**values["match"])
        return cls(
            fusion, values["fused"], match, values["reach"], values["leans"], values.get("helps", True)
        )

    def probabilities(self, recalled: np.ndarray, reranked: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """Every label's final probability. `logits` matter only where `reranked`."""
        multi_label = self.fusion.multi_label
        probabilities = self.fusion.probabilities(
            _stacked(recalled, logits - self.logit_adjustment, multi_label), reranked
        )
        if not self.fused:
            return np.where(reranked, probabilities, 0)
        if not multi_label:
            probabilities *= (recalled * reranked).sum(axis=1, keepdims=True)
        return np.where(reranked, probabilities, recalled)

    def within_margin(
        self, recalled: np.ndarray, shortlisted: np.ndarray, threshold: float | None
    ) -> np.ndarray:
        """The candidates that `auto` reranks: those within the margin of the threshold or the best one."""
        if self.rerank_margin is None:
            return shortlisted
        odds = log_odds(recalled, threshold is not None)
        if threshold is not None:
            return shortlisted & (np.abs(odds - logit(threshold)) <= self.rerank_margin)
        close = shortlisted & (odds.max(axis=1, keepdims=True) - odds <= self.rerank_margin)
        return close & (close.sum(axis=1, keepdims=True) > 1)


def fit_rerank_fusion(
    recalled: np.ndarray,
    shortlisted: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    label_counts: np.ndarray,
    threshold: float | None,
    settings: RerankSettings,
    fewest_to_judge: int = 50,
) -> RerankFusion:
    """From rows that neither recall nor the reranker had learnt from when they were scored.

    With under `fewest_to_judge` of them, the reranker is taken to help.
    """
    multi_label = threshold is not None
    if not settings.fuse:
        return RerankFusion(Fusion([0.0, 1.0], 0.0, multi_label), False, Fusion([1.0], 0.0, True), None)
    if len(targets) < FEWEST_ROWS_FOR_WEIGHTS:
        return RerankFusion(
            Fusion([*_CAUTIOUS_WEIGHTS], 0.0, multi_label), True, Fusion([1.0], 0.0, True), None
        )
    logit_adjustment = _logit_adjustment(logits, shortlisted, label_counts, multi_label)
    scores = _stacked(recalled, logits - logit_adjustment, multi_label)
    fusion = Fusion.fit(scores, targets, _EXPECTED_WEIGHTS, multi_label=multi_label, among=shortlisted)
    match = Fusion.fit(logits[..., None], targets, [1.0], multi_label=True, among=shortlisted)
    alone = Fusion.fit(scores[..., :1], targets, [1.0], multi_label=multi_label, among=shortlisted)
    gain = _log_likelihood(fusion, scores, shortlisted, targets) - _log_likelihood(
        alone, scores[..., :1], shortlisted, targets
    )
    if is_judged := len(targets) >= fewest_to_judge:
        fusion = _shrunk(fusion, alone, gain)
    helps = not is_judged or gain >= _LEAST_LIKELIHOOD_GAIN
    return RerankFusion(fusion, True, match, None, logit_adjustment.tolist(), helps)


def _shrunk(fusion: Fusion, alone: Fusion, gain: float) -> Fusion:
    """Towards recall `alone`. A reranker that only just shows a gain was lucky, and its weight too high."""
    share = 1 - _LEAST_LIKELIHOOD_GAIN / max(gain, _LEAST_LIKELIHOOD_GAIN / (1 - _LEAST_SHARE_KEPT))
    fitted, without = np.array([[*fusion.weights, fusion.bias], [*alone.weights, 0, alone.bias]])
    *weights, bias = (without + share * (fitted - without)).tolist()
    return Fusion(weights, bias, fusion.multi_label)


def _log_likelihood(
    fusion: Fusion, scores: np.ndarray, shortlisted: np.ndarray, targets: np.ndarray
) -> float:
    probabilities = fusion.probabilities(scores, shortlisted)
    right = np.where(targets, probabilities, 1 - probabilities if fusion.multi_label else 1)
    return float(np.log(np.maximum(right[shortlisted], 1e-12)).sum())


def _logit_adjustment(
    logits: np.ndarray, shortlisted: np.ndarray, label_counts: np.ndarray, multi_label: bool
) -> np.ndarray:
    """Recall favours rare labels on purpose, and a reranker that favours the common ones would undo that."""
    sizes = np.log1p(label_counts)
    if multi_label:
        # Recall lifts only rare labels. One with no rows was not tuned on, and so has no prior to take off.
        usual = min(np.log1p(_ROWS_OF_A_RARE_LABEL), sizes.max())
        sizes = np.where(label_counts > 0, np.minimum(sizes - usual, 0), 0)
        seen = shortlisted & (label_counts > 0)
        above_mean = ((sizes - (sizes * seen).sum() / max(seen.sum(), 1)) * seen)[shortlisted]
    else:  # Only the differences within a row count.
        sizes -= sizes.mean()
        row_means = (sizes * shortlisted).sum(axis=1) / np.maximum(shortlisted.sum(axis=1), 1)
        above_mean = (sizes - row_means[:, None])[shortlisted]
    slope = above_mean @ logits[shortlisted] / (above_mean @ above_mean + 1)
    # A slope of 1 is the whole of the labels' prior.
    return np.clip(slope, 0, 1) * sizes


def _stacked(recalled: np.ndarray, logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return np.stack([log_odds(recalled, multi_label), logits], axis=-1)
