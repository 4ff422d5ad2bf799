"""Setting a cascade's abstention thresholds so that its answers on held-out rows have a given precision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from labelpair_recall.scorers.encoder import EncoderScorer
from paircascade.abstention.fitting import fit_abstention_thresholds, ood_threshold
from paircascade.abstention.out_of_distribution import OutOfDistributionScore
from paircascade.abstention.thresholds import AbstentionThresholds
from paircascade.cascade import Cascade, RerankMode
from paircascade.scores import RerankScores, Scores
from paircascade.storage.save import read_held_out, read_training_rows
from paircore.predictions import check_precision
from paircore.progress import Progress
from paircore.records import Record
from paircore.store.model_folder import ModelFolder

_MOST_ROWS = 5000


@dataclass(frozen=True)
class ThresholdFitter:
    """A sample of a model's held-out scores, to fit its thresholds on. The reranker scored only some rows."""

    full: Scores
    lexical_prediction: np.ndarray
    lexical_ood: np.ndarray
    targets: np.ndarray
    ood_scorer: OutOfDistributionScore | None = None

    @classmethod
    def read(
        cls, folder: ModelFolder, cascade: Cascade, records: Sequence[Record] | None = None
    ) -> "ThresholdFitter":
        """`records` are the folder's training rows, if they are at hand."""
        stored, recall, labels = read_held_out(folder), cascade.recall, cascade.labels
        records = read_training_rows(folder) if records is None else records
        rerank = stored.rerank
        # A copy of a row is no further support.
        distinct = list({record.text: row for row, record in enumerate(records)}.values())
        sample = np.random.default_rng(0).permutation(distinct)[:_MOST_ROWS]
        rows = np.union1d(sample, rerank.rows if rerank else []).astype(int)
        scorer_scores, lexical = stored.recall[rows].astype(float), stored.lexical[rows].astype(float)
        recalled = recall.fusion.probabilities(scorer_scores)
        encoders = [each for each in recall.scorers if isinstance(each, EncoderScorer)]
        ood_scorer = OutOfDistributionScore(encoders[0]) if encoders and recall.threshold is None else None
        full = replace(
            Scores.blank(*recalled.shape),
            recalled=recalled,
            shortlisted=recall.shortlist(recalled),
            ood_score=ood_scorer.held_out(rows) if ood_scorer else recall.fusion.ood_score(scorer_scores),
        )
        if rerank and len(rerank.rows):
            places = np.searchsorted(rows, rerank.rows)
            full.logits[places], full.reranked[places] = rerank.logits, rerank.shortlisted
        targets, fusion = labels.targets([records[row] for row in rows.tolist()]), recall.lexical_fusion
        held = cls(full, fusion.probabilities(lexical), fusion.ood_score(lexical), targets, ood_scorer)
        return held._with_dev(rerank) if rerank and len(rerank.targets) > len(rerank.rows) else held

    def with_review_flags(self, cascade: Cascade) -> Cascade:
        """The cascade, with its answers as they are and the uncertain ones marked."""
        if cascade.recall.threshold is not None:  # Multi-label: a text that fits nothing gets no label.
            return replace(cascade, thresholds=AbstentionThresholds())
        ood, lexical_ood = ood_threshold(self.full.ood_score), ood_threshold(self.lexical_ood)
        thresholds = AbstentionThresholds(ood=ood, lexical_ood=lexical_ood, ood_scorer=self.ood_scorer)
        return replace(cascade, thresholds=thresholds)

    def for_precision(self, cascade: Cascade, precision: float, mode: RerankMode) -> Cascade:
        """The cascade with thresholds fitted for `--precision`: it abstains on rows below them."""
        check_precision(precision)
        cascade.check_mode(mode)
        aimed, held = self.with_review_flags(cascade), self
        if cascade.rerank_stage and not cascade.rerank_stage.rerank_fusion.fused and mode != "never":
            # The reranker overrules recall, so only the rows that it scored count.
            held = _joined([self], np.flatnonzero(self.full.reranked.any(axis=1)))
        thresholds = held._thresholds(replace(aimed, exit_margin=None), float(precision), mode)
        if cascade.exit_margin is not None:  # The thresholds and the early exits depend on each other.
            thresholds = held._thresholds(replace(aimed, thresholds=thresholds), float(precision), mode)
        return replace(aimed, thresholds=thresholds)

    def _thresholds(self, cascade: Cascade, target: float, mode: RerankMode) -> AbstentionThresholds:
        scores = cascade.gated(self.full, self.lexical_prediction, self.lexical_ood, mode)
        rules = cascade.recall.threshold, cascade.parents, cascade.thresholds or AbstentionThresholds()
        return fit_abstention_thresholds(
            cascade.probabilities(scores), scores.ood_score, self.targets, *rules, target
        )

    def _with_dev(self, dev: RerankScores) -> "ThresholdFitter":
        blank, reranked = Scores.blank(*dev.recalled.shape), dev.shortlisted
        full = replace(
            blank, recalled=dev.recalled, logits=dev.logits, shortlisted=reranked, reranked=reranked
        )
        return _joined([self, ThresholdFitter(full, dev.lexical, blank.ood_score, dev.targets)], slice(None))


def report_precision(cascade: Cascade, progress: Progress) -> Cascade:
    """The same cascade, after a note on what its precision costs, or that it can't be reached."""
    if (thresholds := cascade.thresholds) and thresholds.support:
        (progress.note if thresholds.summary["reached"] else progress.warn)(thresholds.message)
    return cascade


def _joined(parts: Sequence[ThresholdFitter], rows: np.ndarray | slice) -> ThresholdFitter:
    def join(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in owners])[rows]

    full = Scores(*(join([each.full for each in parts], field.name) for field in fields(Scores)))
    others = (join(parts, name) for name in ("lexical_prediction", "lexical_ood", "targets"))
    lexical_prediction, lexical_ood, targets = others
    return ThresholdFitter(full, lexical_prediction, lexical_ood, targets, parts[0].ood_scorer)
