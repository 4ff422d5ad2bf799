"""Setting a cascade's bars so that its answers on held-out rows have a given precision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from labelpair_recall.scorers.encoder import EncoderScorer
from paircascade.abstention.fitting import fit_thresholds, ood_threshold
from paircascade.abstention.out_of_distribution import OutOfDistributionScore
from paircascade.abstention.thresholds import AbstentionThresholds
from paircascade.cascade import Cascade, RerankMode
from paircascade.scores import Scores
from paircascade.storage.save import HELD_OUT, read_training_rows
from paircore.predictions import check_precision
from paircore.progress import Progress
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_MOST_ROWS = 5000


@dataclass(frozen=True)
class HeldOut:
    """What every stage made of labelled rows that it had not learnt from. The reranker saw only some."""

    full: Scores
    lexical_prediction: np.ndarray
    lexical_ood: np.ndarray
    targets: np.ndarray
    ood_scorer: OutOfDistributionScore | None = None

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
        scorer_scores = arrays["recall"][rows].astype(float)
        lexical = arrays["student"][rows].astype(float) if "student" in arrays else scorer_scores[..., :1]
        recalled = recall.fusion.probabilities(scorer_scores)
        encoders = [each for each in recall.scorers if isinstance(each, EncoderScorer)]
        ood_scorer = OutOfDistributionScore(encoders[0]) if encoders and recall.threshold is None else None
        full = replace(
            Scores.blank(*recalled.shape),
            recalled=recalled,
            shortlisted=recall.shortlist(recalled),
            fit=ood_scorer.held_out(rows) if ood_scorer else recall.fusion.ood_score(scorer_scores),
        )
        if len(examined):
            places = np.searchsorted(rows, examined)
            full.logits[places], full.asked[places] = arrays["rerank_logits"], arrays["rerank_shortlisted"]
        targets = labels.targets([records[row] for row in rows.tolist()])
        predict_lexical = (
            recall.lexical_fusion.probabilities(lexical),
            recall.lexical_fusion.ood_score(lexical),
        )
        held = cls(full, *predict_lexical, targets, ood_scorer)
        return held._with_dev(arrays) if not len(examined) and len(arrays.get("rerank_targets", ())) else held

    def scores(self, cascade: Cascade, mode: RerankMode) -> Scores:
        return cascade.gated(self.full, self.lexical_prediction, self.lexical_ood, mode)

    def probabilities(self, cascade: Cascade, mode: RerankMode) -> np.ndarray:
        return cascade.probabilities(self.scores(cascade, mode))

    def marking(self, cascade: Cascade) -> Cascade:
        """The cascade, with its answers as they are and the doubtful ones marked."""
        if cascade.recall.threshold is not None:  # Its answer for a text that fits nothing is no label.
            return replace(cascade, thresholds=AbstentionThresholds())
        fit, lexical_ood = ood_threshold(self.full.fit), ood_threshold(self.lexical_ood)
        return replace(
            cascade,
            thresholds=AbstentionThresholds(fit=fit, lexical_ood=lexical_ood, ood_scorer=self.ood_scorer),
        )

    def aim(self, cascade: Cascade, precision: float, mode: RerankMode) -> Cascade:
        """The cascade, answering only where these rows support the precision."""
        check_precision(precision)
        cascade.check_mode(mode)
        aimed, held = self.marking(cascade), self
        if cascade.rerank_stage and not cascade.rerank_stage.rerank_fusion.fused and mode != "never":
            held = _joined(
                [self], np.flatnonzero(self.full.asked.any(axis=1))
            )  # The reranker overrules recall.
        thresholds = held._thresholds(replace(aimed, exit_margin=None), float(precision), mode)
        if cascade.exit_margin is not None:  # The bars decide which rows stop early, and those the bars.
            thresholds = held._thresholds(replace(aimed, thresholds=thresholds), float(precision), mode)
        return replace(aimed, thresholds=thresholds)

    def _thresholds(self, cascade: Cascade, target: float, mode: RerankMode) -> AbstentionThresholds:
        scores = self.scores(cascade, mode)
        rules = cascade.recall.threshold, cascade.parents, cascade.thresholds or AbstentionThresholds()
        return fit_thresholds(cascade.probabilities(scores), scores.fit, self.targets, *rules, target)

    def _with_dev(self, arrays: dict[str, np.ndarray]) -> "HeldOut":
        recalled, shortlisted = arrays["rerank_recalled"], arrays["rerank_shortlisted"]
        blank = Scores.blank(*recalled.shape)
        dev = Scores(recalled, arrays["rerank_logits"], shortlisted, shortlisted, blank.early, blank.fit)
        own = HeldOut(dev, arrays["rerank_glanced"], blank.fit, arrays["rerank_targets"])
        return _joined([self, own], slice(None))


def announced(cascade: Cascade, progress: Progress) -> Cascade:
    """The same cascade, after a word on what its precision costs, or that it can't be reached."""
    if (thresholds := cascade.thresholds) and thresholds.support:
        (progress.note if thresholds.summary["reached"] else progress.warn)(thresholds.message)
    return cascade


def _joined(parts: Sequence[HeldOut], rows: np.ndarray | slice) -> HeldOut:
    def join(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in owners])[rows]

    full = Scores(*(join([each.full for each in parts], field.name) for field in fields(Scores)))
    lexical_prediction, lexical_ood, targets = (
        join(parts, name) for name in ("lexical_prediction", "lexical_ood", "targets")
    )
    return HeldOut(full, lexical_prediction, lexical_ood, targets, parts[0].ood_scorer)
