"""How confident each stage must be to decide a row, given the accuracy that may be traded for speed.

What a gate costs is taken from the calibrated probabilities of held-out rows, not from their true answers,
which would make it as noisy as the few rows that a later stage changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from labelpair_recall.early_exits import EarlyExit
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, log_odds, margins
from labelpair_rerank.fusion import RerankFusion
from paircascade.expected_losses import expected_losses, spread_of_change
from paircascade.scores import HeldOutScores

_FEWEST_ROWS = 30
_MOST_ROWS = 5000
_RERANK_MARGINS = np.arange(61) / 10
_NEAR_TIE = 0.5
"""The lowest rerank margin unless `for_speed`: near ties are reranked even if held-out rows show no gain."""
_ZERO_SHOT_MARGIN = 2.0
"""A ready-made reranker, with its small weight, seldom lifts a candidate from further behind."""
_QUANTILES = np.arange(1, 50) / 50
_WORK_A_CANDIDATE, _WORK_A_TITLE = 0.15, 0.45
"""Where the encoder's pass over a text is 1."""


@dataclass(frozen=True)
class Gates:
    """The margins that decide whether a row goes on to the next stage."""

    exits: list[EarlyExit]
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
    closed = [replace(each, margin=None) for each in recall.exits]
    if rerank_fusion and rerank_fusion.fused and not len(held_out.recall):
        if not rerank_fusion.helps:
            return Gates(closed, 0.0)
        if recall.has_rules:  # An untuned reranker that no row has checked may only break their ties.
            return Gates(closed, _NEAR_TIE)
        return Gates(closed, _ZERO_SHOT_MARGIN if max_loss else None)
    # A few held-out rows can't show that a gate loses nothing. An unfused reranker overrules recall.
    if not max_loss or (rerank_fusion and not rerank_fusion.fused):
        return Gates(closed, None)
    # Cheap scorers hardly know a zero-shot label and would give its texts another, unseen by held-out rows.
    may_exit = for_speed and not zero_shot.any() and len(held_out.recall) >= _FEWEST_ROWS
    exits, rows = closed * may_exit, slice(None, None, len(held_out.recall) // _MOST_ROWS + 1)
    early = held_out.early_probabilities(exits, rows)
    recalled, leads = recall.fusion.probabilities(held_out.recall[rows]), _leads(early, recall)
    forgone = _exit_losses(early, recalled, targets[rows], recall, has_student=held_out.student is not None)
    tried = list(product(*([np.inf, *np.quantile(each, _QUANTILES), 0.0] for each in leads.T)))
    stops = np.array([_stops(leads, each) for each in tried])
    work_by_stop = np.cumsum([*(_WORK_A_TITLE * each.reads_title for each in exits), 1])
    # Both are exit margins × rerank margins.
    loss = forgone[:, np.arange(len(leads)), stops].sum(axis=2, keepdims=True).max(axis=0)
    work = work_by_stop[stops].sum(axis=1, keepdims=True) / max(len(leads), 1)
    rerank_margins: list[float | None] = [None]
    rerank = held_out.rerank
    if rerank_fusion and not rerank_fusion.helps:
        rerank_margins = [0.0]
    elif rerank_fusion and rerank and min(len(rerank.targets), len(leads)) >= _FEWEST_ROWS:
        rerank_margins = [*_RERANK_MARGINS[(_RERANK_MARGINS >= _NEAR_TIE) | for_speed].tolist(), None]
        final = rerank_fusion.probabilities(rerank.recalled, rerank.shortlisted, rerank.logits)
        spread = spread_of_change(rerank.recalled, final, recall, rerank.shortlisted)
        losses, reranked = expected_losses(recalled, recall, spread, rerank_margins)
        stopped = stops < len(exits)
        # A row that stops early also forgoes the reranker, as it does with the lowest rerank margin.
        loss = loss + ~stopped @ losses + stopped @ losses[:, :1]
        work = work + _WORK_A_CANDIDATE * (~stopped @ reranked) / len(reranked)
    first, second = np.unravel_index(np.where(loss <= max_loss, work, np.inf).argmin(), work.shape)
    for at, margin in enumerate(tried[first]):
        closed[at] = replace(closed[at], margin=float(margin) if margin < np.inf else None)
    return Gates(closed, rerank_margins[second])


def _leads(early: np.ndarray, recall: Recall) -> np.ndarray:
    """Rows × exits."""
    return margins(early.reshape(-1, early.shape[2]), recall.threshold).reshape(early.shape[:2])


def _stops(leads: np.ndarray, exit_margins: Sequence[float]) -> np.ndarray:
    """The exit at which each row stops, or their number if it goes through all of recall."""
    return np.column_stack([leads >= exit_margins, np.ones(len(leads), dtype=bool)]).argmax(axis=1)


def _exit_losses(
    early: np.ndarray, recalled: np.ndarray, targets: np.ndarray, recall: Recall, *, has_student: bool
) -> np.ndarray:
    """What stopping at each exit loses against all of recall: estimates × rows × exits and one more.

    One estimate is from the answers that do change, and the other from those that could. The higher counts.
    """
    truth, multi_label = recalled, recall.threshold is not None
    if has_student and early.size:
        # A student knows things that recall does not, so recall's own probabilities would overrate the loss.
        both = np.stack([log_odds(each, multi_label) for each in (recalled, early[:, 0])], axis=-1)
        truth = Fusion.fit(both, targets, [0.5, 0.5], multi_label=multi_label).probabilities(both)
    stages = (*early.swapaxes(0, 1), recalled)
    losses = np.column_stack([_losses(truth, recalled, each, recall.threshold) for each in stages])
    # Its gains are on common labels and its losses on rare ones, so the one must not pay for the other.
    observed = losses.clip(min=0) / max(recalled.sum(), 1)
    modelled = np.zeros_like(observed)
    for at, each in enumerate(() if has_student else stages[:-1]):
        spread = spread_of_change(each, recalled, recall)
        modelled[:, at] = expected_losses(each, recall, spread, [-np.inf])[0][:, 0]
    return np.stack([observed, modelled])


def _losses(truth: np.ndarray, best: np.ndarray, cheaper: np.ndarray, threshold: float | None) -> np.ndarray:
    """The right answers that each row is expected to lose, if `truth` has its true probabilities."""
    forgone = answers(best, threshold).astype(int) - answers(cheaper, threshold)
    return ((truth - (threshold or 0)) * forgone).sum(axis=1)
