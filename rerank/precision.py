"""Setting a cascade's bars so that its answers on held-out rows have a given precision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from math import inf

import numpy as np

from paircore.model_folder import ModelFolder
from paircore.predictions import check_precision
from paircore.records import Record
from recall.bars import NEARLY_EVEN, Bars, Support, lowest_bar, supported_precision, sureness
from recall.choosing import answers
from recall.deciding import decide
from rerank.cascade import Cascade, RerankMode
from rerank.scores import Scores
from rerank.storage import HELD_OUT, read_training_rows

_MOST_ROWS = 5000
_SHARE_TAKEN_FOR_NO_FIT = 0.01
"""Of the held-out rows, though each of them fits a label. It is the price of declining texts that don't."""
_PARENT_BARS_TRIED = 20


@dataclass(frozen=True)
class HeldOut:
    """What every stage made of labelled rows that it had not learnt from. The reranker saw only some."""

    full: Scores
    glanced: np.ndarray
    lexical_fit: np.ndarray
    targets: np.ndarray

    @classmethod
    def read(
        cls, folder: ModelFolder, cascade: Cascade, records: Sequence[Record] | None = None
    ) -> "HeldOut":
        """`records` are the folder's training rows, if they are at hand."""
        arrays, recall, labels = folder.arrays(HELD_OUT), cascade.recall, cascade.labels
        records = read_training_rows(folder) if records is None else records
        examined = arrays.get("rerank_rows", np.zeros(0, dtype=int))
        sample = np.random.default_rng(0).permutation(len(records))[:_MOST_ROWS]
        rows = np.union1d(sample, examined).astype(int)
        evidence = arrays["recall"][rows].astype(float)
        lexical = arrays["student"][rows].astype(float) if "student" in arrays else evidence[..., :1]
        recalled = recall.fusion.chances(evidence)
        full = replace(
            Scores.blank(*recalled.shape),
            recalled=recalled,
            shortlisted=recall.shortlist(recalled),
            fit=cascade.nearness.held_out(rows) if cascade.nearness else recall.fusion.fit_of(evidence),
        )
        if len(examined):
            places = np.searchsorted(rows, examined)
            full.logits[places], full.asked[places] = arrays["rerank_logits"], arrays["rerank_shortlisted"]
        targets = labels.targets([records[row] for row in rows.tolist()])
        held = cls(
            full, recall.lexical_fusion.chances(lexical), recall.lexical_fusion.fit_of(lexical), targets
        )
        return held._with_dev(arrays) if not len(examined) and len(arrays.get("rerank_targets", ())) else held

    def scores(self, cascade: Cascade, mode: RerankMode) -> Scores:
        return cascade.gated(self.full, self.glanced, self.lexical_fit, mode)

    def chances(self, cascade: Cascade, mode: RerankMode) -> np.ndarray:
        return cascade.chances(self.scores(cascade, mode))

    def marking(self, cascade: Cascade) -> Cascade:
        """The cascade, with its answers as they are and the doubtful ones marked."""
        if cascade.recall.threshold is not None:  # Its answer for a text that fits nothing is no label.
            return replace(cascade, bars=Bars())
        return replace(cascade, bars=Bars(fit=_floor(self.full.fit), lexical_fit=_floor(self.lexical_fit)))

    def aim(self, cascade: Cascade, precision: float, mode: RerankMode) -> Cascade:
        """The cascade, answering only where these rows support the precision."""
        check_precision(precision)
        cascade.check_mode(mode)
        aimed, held = self.marking(cascade), self
        if cascade.second_look and not cascade.second_look.verdict.fused and mode != "never":
            held = self._only(self.full.asked.any(axis=1))  # The reranker overrules the others' scores.
        bars = held._bars(replace(aimed, exit_margin=None), float(precision), mode)
        if cascade.exit_margin is not None:  # The bars decide which rows stop early, and those the bars.
            bars = held._bars(replace(aimed, bars=bars), float(precision), mode)
        return replace(aimed, bars=bars)

    def _bars(self, cascade: Cascade, target: float, mode: RerankMode) -> Bars:
        floors = cascade.bars or Bars()
        scores, threshold, parents = self.scores(cascade, mode), cascade.recall.threshold, cascade.parents
        chances, fits = cascade.chances(scores), scores.fit >= floors.fit
        answered = answers(chances, threshold)
        sure, given = sureness(chances, answered), answered.sum(axis=1)
        right = np.where(given, (answered & self.targets).sum(axis=1), ~self.targets.any(axis=1))
        (label_bar, highest), (empty_bar, _) = (
            lowest_bar(sure[rows], right[rows], np.maximum(given[rows], 1), target)
            for rows in (fits & (given > 0), fits & (given == 0))
        )
        support = Support(target, len(chances), None, 0.0, float(highest))
        bars = replace(floors, labels=label_bar, empty=empty_bar, parents=inf, support=support)
        lowest = max(target, NEARLY_EVEN)
        for bar in [
            *np.linspace(lowest, 1, _PARENT_BARS_TRIED, endpoint=False).tolist() * bool(parents),
            inf,
        ]:
            decision = decide(chances, scores.fit, threshold, parents, bars := replace(bars, parents=bar))
            of_parents = parents.over(self.targets)[decision.parents] if parents else np.zeros(0, dtype=bool)
            outcomes = np.concatenate([self.targets[decision.labels], of_parents])
            # Parents are right as often as the target says, and not just thanks to the labels beside them.
            hold = of_parents.sum() >= target * len(of_parents)
            if hold and supported_precision(outcomes.sum(), len(outcomes)) >= target:
                break
        precision = float(outcomes.mean()) if len(outcomes) else None
        coverage = float((~decision.review).sum() / max(len(chances), 1))
        return replace(bars, support=replace(support, precision=precision, coverage=coverage))

    def _with_dev(self, arrays: dict[str, np.ndarray]) -> "HeldOut":
        recalled, shortlisted = arrays["rerank_recalled"], arrays["rerank_shortlisted"]
        blank = Scores.blank(*recalled.shape)
        dev = Scores(recalled, arrays["rerank_logits"], shortlisted, shortlisted, blank.early, blank.fit)
        own = [dev, arrays.get("rerank_glanced", recalled), blank.fit, arrays["rerank_targets"]]
        return _joined([self, HeldOut(*own)], slice(None))

    def _only(self, rows: np.ndarray) -> "HeldOut":
        return _joined([self], rows)


def _joined(parts: Sequence[HeldOut], rows: np.ndarray | slice) -> HeldOut:
    def join(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in owners])[rows]

    full = Scores(*(join([each.full for each in parts], field.name) for field in fields(Scores)))
    return HeldOut(full, *(join(parts, field.name) for field in fields(HeldOut)[1:]))


def _floor(fit: np.ndarray) -> float:
    known = fit[np.isfinite(fit)]
    return float(np.quantile(known, _SHARE_TAKEN_FOR_NO_FIT)) if len(known) else -inf
