"""Setting a cascade's bars so that its answers on held-out rows have a given precision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from paircore.model_folder import ModelFolder
from paircore.predictions import check_precision
from paircore.progress import Progress
from paircore.records import Record
from recall.bar_fitting import fit_bars, fit_floor
from recall.bars import Bars
from recall.encoder import EncoderScorer
from recall.nearness import Nearness
from rerank.cascade import Cascade, RerankMode
from rerank.scores import Scores
from rerank.storage import HELD_OUT, read_training_rows

_MOST_ROWS = 5000


@dataclass(frozen=True)
class HeldOut:
    """What every stage made of labelled rows that it had not learnt from. The reranker saw only some."""

    full: Scores
    glanced: np.ndarray
    lexical_fit: np.ndarray
    targets: np.ndarray
    nearness: Nearness | None = None

    @classmethod
    def read(
        cls, folder: ModelFolder, cascade: Cascade, records: Sequence[Record] | None = None
    ) -> "HeldOut":
        """`records` are the folder's training rows, if they are at hand."""
        arrays, recall, labels = folder.arrays(HELD_OUT), cascade.recall, cascade.labels
        records = read_training_rows(folder) if records is None else records
        examined = arrays.get("rerank_rows", np.zeros(0, dtype=int))
        # A copy of a row is no further support.
        distinct = list({record.text: row for row, record in enumerate(records)}.values())
        sample = np.random.default_rng(0).permutation(distinct)[:_MOST_ROWS]
        rows = np.union1d(sample, examined).astype(int)
        evidence = arrays["recall"][rows].astype(float)
        lexical = arrays["student"][rows].astype(float) if "student" in arrays else evidence[..., :1]
        recalled = recall.fusion.chances(evidence)
        encoders = [each for each in recall.scorers if isinstance(each, EncoderScorer)]
        nearness = Nearness(encoders[0]) if encoders and recall.threshold is None else None
        full = replace(
            Scores.blank(*recalled.shape),
            recalled=recalled,
            shortlisted=recall.shortlist(recalled),
            fit=nearness.held_out(rows) if nearness else recall.fusion.fit_of(evidence),
        )
        if len(examined):
            places = np.searchsorted(rows, examined)
            full.logits[places], full.asked[places] = arrays["rerank_logits"], arrays["rerank_shortlisted"]
        targets = labels.targets([records[row] for row in rows.tolist()])
        glance = recall.lexical_fusion.chances(lexical), recall.lexical_fusion.fit_of(lexical)
        held = cls(full, *glance, targets, nearness)
        return held._with_dev(arrays) if not len(examined) and len(arrays.get("rerank_targets", ())) else held

    def scores(self, cascade: Cascade, mode: RerankMode) -> Scores:
        return cascade.gated(self.full, self.glanced, self.lexical_fit, mode)

    def chances(self, cascade: Cascade, mode: RerankMode) -> np.ndarray:
        return cascade.chances(self.scores(cascade, mode))

    def marking(self, cascade: Cascade) -> Cascade:
        """The cascade, with its answers as they are and the doubtful ones marked."""
        if cascade.recall.threshold is not None:  # Its answer for a text that fits nothing is no label.
            return replace(cascade, bars=Bars())
        fit, lexical_fit = fit_floor(self.full.fit), fit_floor(self.lexical_fit)
        return replace(cascade, bars=Bars(fit=fit, lexical_fit=lexical_fit, nearness=self.nearness))

    def aim(self, cascade: Cascade, precision: float, mode: RerankMode) -> Cascade:
        """The cascade, answering only where these rows support the precision."""
        check_precision(precision)
        cascade.check_mode(mode)
        aimed, held = self.marking(cascade), self
        if cascade.second_look and not cascade.second_look.verdict.fused and mode != "never":
            held = _joined(
                [self], np.flatnonzero(self.full.asked.any(axis=1))
            )  # The reranker overrules recall.
        bars = held._bars(replace(aimed, exit_margin=None), float(precision), mode)
        if cascade.exit_margin is not None:  # The bars decide which rows stop early, and those the bars.
            bars = held._bars(replace(aimed, bars=bars), float(precision), mode)
        return replace(aimed, bars=bars)

    def _bars(self, cascade: Cascade, target: float, mode: RerankMode) -> Bars:
        scores = self.scores(cascade, mode)
        rules = cascade.recall.threshold, cascade.parents, cascade.bars or Bars()
        return fit_bars(cascade.chances(scores), scores.fit, self.targets, *rules, target)

    def _with_dev(self, arrays: dict[str, np.ndarray]) -> "HeldOut":
        recalled, shortlisted = arrays["rerank_recalled"], arrays["rerank_shortlisted"]
        blank = Scores.blank(*recalled.shape)
        dev = Scores(recalled, arrays["rerank_logits"], shortlisted, shortlisted, blank.early, blank.fit)
        own = HeldOut(dev, arrays["rerank_glanced"], blank.fit, arrays["rerank_targets"])
        return _joined([self, own], slice(None))


def announced(cascade: Cascade, progress: Progress) -> Cascade:
    """The same cascade, after a word on what its precision costs, or that it can't be reached."""
    if (bars := cascade.bars) and bars.support:
        (progress.note if bars.summary["reached"] else progress.warn)(bars.message)
    return cascade


def _joined(parts: Sequence[HeldOut], rows: np.ndarray | slice) -> HeldOut:
    def join(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in owners])[rows]

    full = Scores(*(join([each.full for each in parts], field.name) for field in fields(Scores)))
    glanced, lexical_fit, targets = (join(parts, name) for name in ("glanced", "lexical_fit", "targets"))
    return HeldOut(full, glanced, lexical_fit, targets, parts[0].nearness)
