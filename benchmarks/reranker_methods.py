"""The reranker's losses and regularisers, on csldcp's dev rows, since it does most for that set."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy import Figures
from benchmarks.cached_features import cached_trainer
from benchmarks.screening import against, kept
from labelpair.workflows.loading.training_data import Sources
from paircascade.training.recall_stage import checked_stage, fit_recall_stage
from paircore.io.columns.options import Columns
from paircore.progress import SILENT
from paircore.settings.schema import RerankSettings
from pairgen.profiles import Profiles

_SWITCHES = ("focal", "ghm", "smoothing", "multi_sample_dropout", "layer_decay", "r_drop", "fgm")
METHODS: dict[str, dict[str, Any]] = {
    "plain": {},
    "binary": {"loss": "binary"},
    **{name.replace("_", "-"): {name: True} for name in _SWITCHES},
}


def csldcp(data: Path, work: Path) -> Figures:
    """`alone` is the reranker's choice among recall's candidates. Every lead is over `plain`."""
    from paircascade.training.rerank_stage import RerankStageTrainer

    sources = Sources(data / "csldcp/train.json", Columns(), dev=data / "csldcp/dev.json")
    with cached_trainer(sources, "balanced", work / "features/csldcp") as (trainer, training_data):
        extractor, settings = trainer.extractor, trainer.settings
        assert extractor and extractor.reranker
        nothing_held = training_data.held_rows(settings)
        first_stage = fit_recall_stage(training_data, nothing_held, settings, extractor, SILENT)
        first_stage = checked_stage(first_stage, training_data, settings, extractor, SILENT)
        profiles = Profiles(training_data.records, training_data.labels, settings.profiles, settings.seed)
        second = RerankStageTrainer(
            extractor, extractor.reranker, training_data, profiles, first_stage, None, SILENT
        )

        def scores(method: dict[str, Any]) -> np.ndarray:
            rerank = RerankSettings(**settings.rerank.model_dump() | method)
            extractor.settings = settings.model_copy(update={"rerank": rerank})
            tuned = second.tune(nothing_held)
            recalled, reranked, logits = (
                tuned.held_out.recalled,
                tuned.held_out.shortlisted,
                tuned.held_out.logits,
            )
            fused = tuned.rerank_fusion.probabilities(recalled, reranked, logits)
            return np.stack([recalled, np.where(reranked, logits, -np.inf), fused])

        found = {
            name: kept(work / f"methods/reranker-{name}.npz", partial(scores, method))
            for name, method in METHODS.items()
        }
    lead = partial(against, training_data.dev, training_data.labels)
    (recalled, plain_alone, plain_fused), _ = found["plain"]
    return {"recall": lead(plain_fused, recalled)} | {
        name: {"alone": lead(plain_alone, alone), "fused": lead(plain_fused, fused), "core_seconds": seconds}
        for name, ((_, alone, fused), seconds) in found.items()
    }
