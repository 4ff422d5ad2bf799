"""How sure each stage must be to decide a row by itself, given the accuracy that may be traded for speed.

What a gate costs is taken from the calibrated chances of held-out rows, not from their true answers, which
would make it as noisy as the few rows that a later stage changes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from recall.choosing import answers, margins
from recall.model import Recall
from rerank.verdict import Verdict

_FEWEST_ROWS = 30
_MOST_ROWS = 5000
_REACHES = np.arange(61) / 10
_EXITS = 100
_WORK_A_CANDIDATE = 0.15
"""Where the encoder's pass over a text is 1."""


@dataclass(frozen=True)
class Gates:
    exit_margin: float | None
    """The lead, in log odds, with which the lexical scorer's answer stands. `None` is never."""
    reach: float | None
    """As in `Verdict`."""


@dataclass(frozen=True)
class _Gate:
    value: float | None
    loss: float
    passed_on: float
    """Rows or candidates for the next stage, for each row."""


def fit_gates(
    held_out: Mapping[str, np.ndarray],
    recall: Recall,
    verdict: Verdict | None,
    max_loss: float,
    *,
    early_exit: bool,
) -> Gates:
    """The least work whose expected loss is within `max_loss`."""
    exits, reaches = [_Gate(None, 0, 1)], [_Gate(None, 0, np.inf if verdict else 0)]
    # An unfused reranker overrules recall, whose sureness then says nothing.
    if verdict is None or verdict.fused:
        exits += _exits(held_out, recall) if early_exit and len(recall.scorers) > 1 else ()
        reaches += _reaches(held_out, verdict, recall.threshold) if verdict else ()
    affordable = [pair for pair in product(exits, reaches) if pair[0].loss + pair[1].loss <= max_loss]
    most_asked = recall.shortlist.most + 1
    first, second = min(
        affordable,
        key=lambda pair: pair[0].passed_on + _WORK_A_CANDIDATE * min(pair[1].passed_on, most_asked),
    )
    return Gates(first.value, second.value)


def _exits(held_out: Mapping[str, np.ndarray], recall: Recall) -> Iterator[_Gate]:
    evidence, step = held_out["recall"], -(-len(held_out["recall"]) // _MOST_ROWS)
    if len(evidence) < _FEWEST_ROWS:
        return
    glanced = recall.lexical_fusion.chances(held_out.get("student", evidence[..., :1])[::step])
    recalled = recall.fusion.chances(evidence[::step])
    leads, losses = margins(glanced, recall.threshold), _losses(recalled, glanced, recall.threshold)
    for margin in [*np.quantile(leads, np.arange(1, _EXITS) / _EXITS).tolist(), 0.0]:
        yield _Gate(margin, losses[leads >= margin].sum() / max(recalled.sum(), 1), (leads < margin).mean())


def _reaches(
    held_out: Mapping[str, np.ndarray], verdict: Verdict, threshold: float | None
) -> Iterator[_Gate]:
    recalled, shortlisted, logits, targets = (
        held_out[f"rerank_{name}"] for name in ("recalled", "shortlisted", "logits", "targets")
    )
    if len(targets) < _FEWEST_ROWS:
        return
    final = verdict.chances(recalled, shortlisted, logits)
    for reach in _REACHES.tolist():
        asked = replace(verdict, reach=reach).in_doubt(recalled, shortlisted, threshold)
        loss = _losses(final, verdict.chances(recalled, asked, logits), threshold).sum()
        yield _Gate(reach, loss / max(targets.sum(), 1), asked.sum() / len(asked))


def _losses(best: np.ndarray, cheaper: np.ndarray, threshold: float | None) -> np.ndarray:
    """The right answers that each row is expected to lose, if `best` are its true chances."""
    forgone = answers(best, threshold).astype(int) - answers(cheaper, threshold)
    return ((best - (threshold or 0)) * forgone).sum(axis=1)
