"""How confident each stage must be to decide a row, given the accuracy that may be traded for speed.

What a gate costs is taken from the calibrated probabilities of held-out rows, not from their true answers,
which would make it as noisy as the few rows that a later stage changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, log_odds, margins
from labelpair_rerank.fusion import RerankFusion
from paircascade.scores import HeldOutScores, RerankScores

_FEWEST_ROWS = 30
_MOST_ROWS = 5000
_RERANK_MARGINS = np.arange(61) / 10
_NEAR_TIE = 0.5
"""The lowest rerank margin unless `for_speed`: near ties are reranked even if held-out rows show no gain."""
_QUANTILES = np.arange(1, 100) / 100
_WORK_A_CANDIDATE = 0.15
"""Where the encoder's pass over a text is 1."""


@dataclass(frozen=True)
class Gates:
    """The margins that decide whether a row goes on to the next stage."""

    exit_margin: float | None
    """The lead, in log odds, with which the lexical scorer's answer stands. `None` is never."""
    rerank_margin: float | None
    """As in `RerankFusion`."""


def fit_gates(
    held_out: HeldOutScores,
    targets: np.ndarray,
    recall: Recall,
    rerank_fusion: RerankFusion | None,
    max_loss: float,
    *,
    for_speed: bool,
    zero_shot: np.ndarray,
) -> Gates:
    """The least work whose expected loss is within `max_loss`.

    Only `for_speed` may a row exit early, or a near tie skip the reranker. `zero_shot` masks the labels.
    """
    if not max_loss:  # A few held-out rows can't show that a gate loses nothing.
        return Gates(None, None)
    if rerank_fusion and not rerank_fusion.fused:  # It overrules recall, whose confidence then says nothing.
        return Gates(None, None)
    # N-grams hardly know a zero-shot label and would give its texts another, which no held-out row shows.
    may_exit = for_speed and not (zero_shot.any() or recall.has_rules)
    may_exit &= len(recall.scorers) > 1 and len(held_out.recall) >= _FEWEST_ROWS
    leads, forgone = _exit_losses(held_out, targets, recall) if may_exit else (np.zeros(1), np.zeros(1))
    exits = np.array([np.inf, *np.quantile(leads, _QUANTILES), 0.0] if may_exit else [np.inf])
    stopped = leads >= exits[:, None]
    # Both are exit margins × rerank margins.
    loss, work = (stopped @ forgone)[:, None], 1 - stopped.mean(axis=1, keepdims=True)
    rerank_margins: list[float | None] = [None]
    if rerank_fusion and held_out.rerank and len(held_out.rerank.targets) >= _FEWEST_ROWS:
        rerank_margins = [*_RERANK_MARGINS[(_RERANK_MARGINS >= _NEAR_TIE) | for_speed].tolist(), None]
        losses, reranked = _rerank_losses(held_out.rerank, rerank_fusion, rerank_margins, recall.threshold)
        stopped = margins(held_out.rerank.lexical, recall.threshold) >= exits[:, None]
        # A row that stops early also forgoes the reranker, as it does with the lowest rerank margin.
        loss = loss + ~stopped @ losses + stopped @ losses[:, :1]
        work = work + _WORK_A_CANDIDATE * (~stopped @ reranked) / len(reranked)
    first, second = np.unravel_index(np.where(loss <= max_loss, work, np.inf).argmin(), work.shape)
    return Gates(float(exits[first]) if first else None, rerank_margins[second])


def _exit_losses(
    held_out: HeldOutScores, targets: np.ndarray, recall: Recall
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lead by n-grams alone, and what stopping there loses against recall."""
    step = -(-len(held_out.recall) // _MOST_ROWS)
    lexical_prediction = recall.lexical_fusion.probabilities(held_out.lexical[::step])
    recalled = recall.fusion.probabilities(held_out.recall[::step])
    truth, multi_label = recalled, recall.threshold is not None
    if held_out.student is not None:
        # A student knows things that recall does not, so recall's own probabilities would overrate the loss.
        both = np.stack([log_odds(each, multi_label) for each in (recalled, lexical_prediction)], axis=-1)
        truth = Fusion.fit(both, targets[::step], [0.5, 0.5], multi_label=multi_label).probabilities(both)
    # Its gains are on common labels and its losses on rare ones, so the one must not pay for the other.
    losses = _losses(truth, recalled, lexical_prediction, recall.threshold).clip(min=0)
    return margins(lexical_prediction, recall.threshold), losses / max(recalled.sum(), 1)


def _rerank_losses(
    held_out: RerankScores,
    rerank_fusion: RerankFusion,
    rerank_margins: Sequence[float | None],
    threshold: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × margins: what is lost against reranking everything, and how many candidates are reranked."""
    recalled, shortlisted, logits = held_out.recalled, held_out.shortlisted, held_out.logits
    final, losses, counts = rerank_fusion.probabilities(recalled, shortlisted, logits), [], []
    for rerank_margin in rerank_margins:
        gated = replace(rerank_fusion, rerank_margin=rerank_margin)
        reranked = gated.within_margin(recalled, shortlisted, threshold)
        losses.append(
            _losses(final, final, rerank_fusion.probabilities(recalled, reranked, logits), threshold)
        )
        counts.append(reranked.sum(axis=1))
    return np.column_stack(losses) / max(held_out.targets.sum(), 1), np.column_stack(counts)


def _losses(truth: np.ndarray, best: np.ndarray, cheaper: np.ndarray, threshold: float | None) -> np.ndarray:
    """The right answers that each row is expected to lose, if `truth` has its true probabilities."""
    forgone = answers(best, threshold).astype(int) - answers(cheaper, threshold)
    return ((truth - (threshold or 0)) * forgone).sum(axis=1)
