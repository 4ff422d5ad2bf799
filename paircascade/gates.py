"""How sure each stage must be to decide a row by itself, given the accuracy that may be traded for speed.

What a gate costs is taken from the calibrated probabilities of held-out rows, not from their true answers,
which would make it as noisy as the few rows that a later stage changes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.shortlist import answers, log_odds, margins
from labelpair_rerank.fusion import RerankFusion

_FEWEST_ROWS = 30
_MOST_ROWS = 5000
_RERANK_MARGINS = np.arange(61) / 10
_NEAR_TIE = 0.5
"""Unless speed is asked for, the reranker gets these however little it did for a few held-out rows."""
_QUANTILES = np.arange(1, 100) / 100
_WORK_A_CANDIDATE = 0.15
"""Where the encoder's pass over a text is 1."""


@dataclass(frozen=True)
class Gates:
    exit_margin: float | None
    """The lead, in log odds, with which the lexical scorer's answer stands. `None` is never."""
    rerank_margin: float | None
    """As in `RerankFusion`."""


def fit_gates(
    held_out: Mapping[str, np.ndarray],
    targets: np.ndarray,
    recall: Recall,
    rerank_fusion: RerankFusion | None,
    max_loss: float,
    *,
    early_exit: bool,
) -> Gates:
    """The least work whose expected loss is within `max_loss`."""
    if not max_loss:  # A few held-out rows can't show that a gate loses nothing.
        return Gates(None, None)
    if rerank_fusion and not rerank_fusion.fused:  # It overrules recall, whose sureness then says nothing.
        return Gates(None, None)
    may_exit = early_exit and len(recall.scorers) > 1 and len(held_out["recall"]) >= _FEWEST_ROWS
    leads, forgone = _first_gate(held_out, targets, recall) if may_exit else (np.zeros(1), np.zeros(1))
    exits = np.array([np.inf, *np.quantile(leads, _QUANTILES), 0.0] if may_exit else [np.inf])
    stopped = leads >= exits[:, None]
    # Both are exits × reaches.
    loss, work = (stopped @ forgone)[:, None], 1 - stopped.mean(axis=1, keepdims=True)
    rerank_margins: list[float | None] = [None]
    if rerank_fusion and len(held_out["rerank_targets"]) >= _FEWEST_ROWS:
        rerank_margins = [*_RERANK_MARGINS[(_RERANK_MARGINS >= _NEAR_TIE) | early_exit].tolist(), None]
        losses, asked = _second_gate(held_out, rerank_fusion, rerank_margins, recall.threshold)
        stopped = margins(held_out["rerank_glanced"], recall.threshold) >= exits[:, None]
        # A row that stops early also forgoes the reranker, as it does with no reach at all.
        loss = loss + ~stopped @ losses + stopped @ losses[:, :1]
        work = work + _WORK_A_CANDIDATE * (~stopped @ asked) / len(asked)
    first, second = np.unravel_index(np.where(loss <= max_loss, work, np.inf).argmin(), work.shape)
    return Gates(float(exits[first]) if first else None, rerank_margins[second])


def _first_gate(
    held_out: Mapping[str, np.ndarray], targets: np.ndarray, recall: Recall
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lead by n-grams alone, and what stopping there loses against recall."""
    scorer_scores, step = held_out["recall"], -(-len(held_out["recall"]) // _MOST_ROWS)
    lexical_prediction = recall.lexical_fusion.probabilities(
        held_out.get("student", scorer_scores[..., :1])[::step]
    )
    recalled = recall.fusion.probabilities(scorer_scores[::step])
    truth, multi_label = recalled, recall.threshold is not None
    if "student" in held_out:
        # A student knows things that recall does not, so recall's own probabilities would overrate the loss.
        both = np.stack([log_odds(each, multi_label) for each in (recalled, lexical_prediction)], axis=-1)
        truth = Fusion.fit(both, targets[::step], [0.5, 0.5], multi_label=multi_label).probabilities(both)
    # Its gains are on common labels and its losses on rare ones, so the one must not pay for the other.
    losses = _losses(truth, recalled, lexical_prediction, recall.threshold).clip(min=0)
    return margins(lexical_prediction, recall.threshold), losses / max(recalled.sum(), 1)


def _second_gate(
    held_out: Mapping[str, np.ndarray],
    rerank_fusion: RerankFusion,
    rerank_margins: Sequence[float | None],
    threshold: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows × reaches: what is lost against reranking everything, and how many candidates are asked about."""
    recalled, shortlisted, logits, targets = (
        held_out[f"rerank_{name}"] for name in ("recalled", "shortlisted", "logits", "targets")
    )
    final, losses, counts = rerank_fusion.probabilities(recalled, shortlisted, logits), [], []
    for rerank_margin in rerank_margins:
        asked = replace(rerank_fusion, rerank_margin=rerank_margin).in_doubt(recalled, shortlisted, threshold)
        losses.append(_losses(final, final, rerank_fusion.probabilities(recalled, asked, logits), threshold))
        counts.append(asked.sum(axis=1))
    return np.column_stack(losses) / max(targets.sum(), 1), np.column_stack(counts)


def _losses(truth: np.ndarray, best: np.ndarray, cheaper: np.ndarray, threshold: float | None) -> np.ndarray:
    """The right answers that each row is expected to lose, if `truth` has its true probabilities."""
    forgone = answers(best, threshold).astype(int) - answers(cheaper, threshold)
    return ((truth - (threshold or 0)) * forgone).sum(axis=1)
