"""Fitting recall on whatever there is: labelled rows, unlabelled texts, or only the labels' names."""

from dataclasses import replace

import numpy as np

from paircore.progress import Progress
from paircore.records import Record
from paircore.settings import Settings
from recall.from_names import recall_from_names
from recall.lifting import Lift
from recall.model import fit_recall
from recall.pool import working_set
from recall.rare_labels import rare_lift, with_lift
from recall.scorer import Lessons
from rerank.material import Material
from rerank.pool_training import FeatureSource, PoolReport, PseudoLabel, Recalled, learn_with_pool


def fit_first_stage(
    material: Material,
    held: np.ndarray,
    settings: Settings,
    source: FeatureSource | None,
    progress: Progress,
) -> Recalled:
    lessons = material.lessons(settings)
    if not material.records:
        return _from_names(material, lessons, settings, source, progress)
    if material.pool:
        stage = learn_with_pool(material, lessons, held, settings, source, progress)
    else:
        encoded = source.features(lessons.records, progress) if source else None
        with progress.step("Fitting recall"):
            recall, evidence = fit_recall(lessons, encoded, settings)
        stage = Recalled(recall, {"recall": evidence}, [], evidence)
    if lessons.multi_label and settings.recall.rare_boost:
        stage = _with_rare_labels_lifted(stage, lessons, settings)
    return lifted(stage, material.labels.targets(material.records), material.bare)


def used_pool(material: Material, settings: Settings) -> list[Record]:
    """The unlabelled texts that recall learns from, in the order in which they were given."""
    if not material.pool:
        return []
    guides = material.records or material.lessons(settings).records
    used = {id(record) for record in working_set(material.pool, guides, settings)}
    return [record for record in material.pool if id(record) in used]


def lifted(stage: Recalled, targets: np.ndarray, bare: np.ndarray) -> Recalled:
    """With the scores of the labels in the mask `bare` brought up to those of the others."""
    if not bare.any():
        return stage
    recall, held_out = stage.recall, dict(stage.held_out)
    lift = Lift.fit(held_out["recall"], targets, bare, recall.fusion, recall.threshold)
    held_out["recall"] = lift(held_out["recall"])
    recall = replace(recall, scorers=[lift.built_into(each, at) for at, each in enumerate(recall.scorers)])
    return replace(stage, recall=recall, held_out=held_out, evidence=lift(stage.evidence))


def _with_rare_labels_lifted(stage: Recalled, lessons: Lessons, settings: Settings) -> Recalled:
    lift, held_out = rare_lift(lessons, len(stage.recall.scorers), settings.recall.rare_boost), stage.held_out
    return replace(
        stage,
        recall=with_lift(stage.recall, lift, held_out["recall"], lessons, settings),
        held_out=held_out | {"recall": lift(held_out["recall"])},
        evidence=lift(stage.evidence),
    )


def _from_names(
    material: Material, lessons: Lessons, settings: Settings, source: FeatureSource | None, progress: Progress
) -> Recalled:
    pool, ids = used_pool(material, settings), material.labels.ids
    encoded = source.features([*lessons.records, *pool], progress, 0) if source else None
    with progress.step("Fitting recall"):
        recall, guesses, chances = recall_from_names(lessons, pool, encoded, settings)
    pseudo_labels = [
        PseudoLabel(replace(pool[row], labels=(ids[column],)), float(chances[row, column]), 1)
        for row, column in np.argwhere(guesses).tolist()
    ]
    report = PoolReport(len(pool), [], sorted(pseudo_labels, key=lambda each: -each.score), [])
    nothing = np.zeros((0, len(ids), len(recall.scorers)))
    return Recalled(recall, {"recall": nothing}, [], nothing, report if pool else None)
