"""Setting a cascade's abstention thresholds so that its answers on held-out rows have a given precision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from labelpair_recall.model import Recall
from paircascade.abstention.fitting import fit_abstention_thresholds, ood_threshold
from paircascade.abstention.out_of_distribution import OutOfDistributionScore
from paircascade.abstention.thresholds import AbstentionThresholds
from paircascade.cascade import Cascade, RerankMode
from paircascade.scores import HeldOutScores, RerankScores, Scores
from paircascade.storage.save import read_dev_rows, read_held_out, read_training_rows
from paircore.predictions import check_precision
from paircore.progress import Progress
from paircore.records import Record
from paircore.splits import copy_numbers, group_numbers, text_key
from paircore.store.model_folder import ModelFolder

_MOST_ROWS = 5000


@dataclass(frozen=True)
class ThresholdFitter:
    """Some of a model's held-out scores, to fit its thresholds on. The reranker may have scored only some."""

    full: Scores
    targets: np.ndarray
    groups: np.ndarray
    fair: np.ndarray
    """A mask of the rows that can show a precision."""
    unchecked: np.ndarray
    """A mask of the labels that no held-out row has."""
    ood_scorer: OutOfDistributionScore | None = None

    @classmethod
    def read(
        cls, folder: ModelFolder, cascade: Cascade, records: Sequence[Record] | None = None
    ) -> "ThresholdFitter":
        """Of a sample of the training and dev rows. `records` are the training rows, if they are at hand."""
        stored, labels = read_held_out(folder), cascade.labels
        training = read_training_rows(folder) if records is None else records
        records, rerank = [*training, *read_dev_rows(folder)], stored.rerank
        fair = np.ones(len(records), dtype=bool) if stored.fair is None else stored.fair
        order = np.random.default_rng(0).permutation(len(records))
        sample = order[np.argsort(~fair[order], kind="stable")][:_MOST_ROWS]
        rows = np.union1d(sample, rerank.rows if rerank else []).astype(int)
        own = [records[row] for row in rows.tolist()]
        copies, groups = copy_numbers(own), group_numbers(own)
        fair = ~_had_copies(own, copies) if stored.fair is None else fair[rows]
        ood_scorer = OutOfDistributionScore.of(cascade.recall, len(training))
        full = stored_scores(stored, cascade.recall, rows, groups, ood_scorer)
        unchecked = labels.targets(records).sum(axis=0) == 0
        held = cls(full, labels.targets(own), groups, fair, unchecked, ood_scorer)
        # A copy is no further support, and would make its row count twice.
        order = np.argsort(~fair, kind="stable")
        held = _joined([held], order[np.unique(copies[order], return_index=True)[1]])
        return held._with_dev(rerank) if rerank and len(rerank.targets) > len(rerank.rows) else held

    def with_review_flags(self, cascade: Cascade) -> Cascade:
        """The cascade, with its answers as they are and the uncertain ones marked."""
        thresholds = AbstentionThresholds(unchecked=self.unchecked)
        if cascade.recall.threshold is None:  # A multi-label model gives no label to a text that fits none.
            ood, early_ood = ood_threshold(self.full.ood_score), [*map(ood_threshold, self.full.early_ood.T)]
            thresholds = replace(thresholds, ood=ood, early_ood=early_ood, ood_scorer=self.ood_scorer)
        return replace(cascade, thresholds=thresholds)

    def for_precision(self, cascade: Cascade, precision: float, mode: RerankMode) -> Cascade:
        """The cascade with thresholds fitted for `--precision`: it abstains on rows below them."""
        check_precision(precision)
        cascade.check_mode(mode)
        aimed, counted = self.with_review_flags(cascade), self.fair
        if cascade.rerank_stage and not cascade.rerank_stage.rerank_fusion.fused and mode != "never":
            # The reranker overrules recall, so only the rows that it scored count.
            counted = counted & self.full.reranked.any(axis=1)
        held = _joined([self], counted)
        thresholds = held._thresholds(
            replace(aimed, recall=replace(aimed.recall, exits=())), float(precision), mode
        )
        # Exits and thresholds depend on each other.
        if any(each.margin is not None for each in cascade.recall.exits):
            thresholds = held._thresholds(replace(aimed, thresholds=thresholds), float(precision), mode)
        assert thresholds.support
        support = replace(thresholds.support, unfair=int((~self.fair).sum()))
        return replace(aimed, thresholds=replace(thresholds, support=support))

    def _thresholds(self, cascade: Cascade, target: float, mode: RerankMode) -> AbstentionThresholds:
        scores = cascade.gated(self.full, mode)
        rules = cascade.recall.threshold, cascade.parents, cascade.thresholds or AbstentionThresholds()
        return fit_abstention_thresholds(
            cascade.probabilities(scores), scores.ood_score, self.targets, self.groups, *rules, target
        )

    def _with_dev(self, dev: RerankScores) -> "ThresholdFitter":
        (rows, labels), exits, reranked = dev.recalled.shape, self.full.early.shape[1], dev.shortlisted
        full = replace(Scores.blank(rows, labels, exits), recalled=dev.recalled, early=dev.early(exits))
        full = replace(full, logits=dev.logits, shortlisted=reranked, reranked=reranked)
        groups, fair = len(self.groups) + np.arange(rows), np.ones(rows, dtype=bool)
        more = ThresholdFitter(full, dev.targets, groups, fair, self.unchecked)
        return _joined([self, more], slice(None))


def stored_scores(
    stored: HeldOutScores,
    recall: Recall,
    rows: np.ndarray,
    groups: np.ndarray,
    ood_scorer: OutOfDistributionScore | None,
) -> Scores:
    """Every stage's, for some places among the training rows and then the dev rows."""
    own, every = stored.recall[rows].astype(float), stored.with_student(rows)
    recalled = recall.fusion.probabilities(own)
    full = replace(
        Scores.blank(len(rows), own.shape[1], len(recall.exits)),
        recalled=recalled,
        shortlisted=recall.shortlist(recalled),
        ood_score=ood_scorer.held_out(rows, groups) if ood_scorer else recall.fusion.ood_score(own),
    )
    for at, each in enumerate(recall.exits):
        early = every[..., each.scorers]
        full.early[:, at], full.early_ood[:, at] = (
            each.fusion.probabilities(early),
            each.fusion.ood_score(early),
        )
    if rerank := stored.rerank:
        place = np.full(len(stored.recall), -1)
        place[rerank.rows] = np.arange(len(rerank.rows))
        places = place[rows][scored := place[rows] >= 0]
        full.logits[scored], full.reranked[scored] = rerank.logits[places], rerank.shortlisted[places]
    return full


def report_precision(cascade: Cascade, progress: Progress) -> Cascade:
    """The same cascade, after a note on what its precision costs, or that it can't be reached."""
    if (thresholds := cascade.thresholds) and thresholds.support:
        (progress.note if thresholds.summary["reached"] else progress.warn)(thresholds.message)
    return cascade


def _joined(parts: Sequence[ThresholdFitter], rows: np.ndarray | slice) -> ThresholdFitter:
    def join(owners: Sequence[object], name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in owners])[rows]

    full = Scores(*(join([each.full for each in parts], field.name) for field in fields(Scores)))
    targets, groups, fair = (join(parts, name) for name in ("targets", "groups", "fair"))
    return replace(parts[0], full=full, targets=targets, groups=groups, fair=fair)


def _had_copies(records: Sequence[Record], copies: np.ndarray) -> np.ndarray:
    """A mask of the rows with a near copy that a model which held out only exact ones had learnt from."""
    texts = defaultdict(set)
    for number, record in zip(copies.tolist(), records, strict=True):
        texts[number].add(record.group or text_key(record.text))
    return np.array([len(texts[number]) > 1 for number in copies.tolist()], dtype=bool)
