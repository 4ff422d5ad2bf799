"""Recall in a model folder."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from labelpair_recall.early_exits import EarlyExit, exit_scorers
from labelpair_recall.features.views import View
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import RescaledScorer, Scorer, State, TrainableScorer
from labelpair_recall.scorers.classifier import ClassifierScorer
from labelpair_recall.scorers.registry import BUILT_IN, ENTRY_POINT_GROUP, find_scorer
from labelpair_recall.scorers.student import Student
from labelpair_recall.semi_supervised.self_influence import SelfInfluence
from labelpair_recall.shortlist import Shortlist
from paircore.errors import ModelError
from paircore.store.model_folder import ModelFolder, write_arrays, write_json

CLASSIFIER = ClassifierScorer.kind
STUDENT = Student.kind
SELF_INFLUENCE = "self-influence.safetensors"
REGISTERED_PREFIX = "scorer-"
"""Of the files of scorers that are not built in, so that none can overwrite another part of the model."""


def write_recall(folder: Path, recall: Recall) -> dict[str, Any]:
    """Returns the manifest's entries."""

    def write(scorer: Scorer) -> dict[str, Any]:
        entry, (values, arrays) = {"type": scorer.kind, "version": scorer.version}, scorer.state()
        if scorer.kind == CLASSIFIER:  # Its weights are in its graph.
            return entry | values
        write_json(folder / f"{_stem(scorer.kind)}.json", values)
        write_arrays(folder / f"{_stem(scorer.kind)}.safetensors", arrays)
        return entry

    if recall.self_influence:
        write_arrays(folder / SELF_INFLUENCE, recall.self_influence.arrays())
    parts = {name: asdict(getattr(recall, name)) for name in ("fusion", "lexical_fusion", "shortlist")}
    write_json(
        folder / "recall.json",
        parts | {"threshold": recall.threshold, "exits": list(map(asdict, recall.exits))},
    )
    return {"scorers": list(map(write, recall.scorers)), STUDENT: recall.student and write(recall.student)}


def check_versions(folder: ModelFolder) -> None:
    """Refuse a model with a scorer that is not registered, or that is newer than the registered one."""
    own: dict[str, type[Scorer]] = {CLASSIFIER: ClassifierScorer, STUDENT: Student, **BUILT_IN}
    for entry in filter(None, [*folder.manifest["scorers"], folder.manifest["student"]]):
        kind, version = entry["type"], entry["version"]
        if kind in own and version > own[kind].version:
            raise folder.too_new(f"the scorer {kind}, version {version}")
        if kind not in own and version > (known := _scorer_class(folder, kind).version):
            raise ModelError(
                f"The model {folder.path} has version {version} of the scorer {kind!r}, and version {known} "
                "is registered. Upgrade the package that provides it."
            )


def read_recall(folder: ModelFolder, load_view: Callable[[dict[str, Any]], View]) -> Recall:
    """`load_view` is for scorers that have a graph of their own."""

    def state(kind: str) -> State:
        return folder.json(f"{_stem(kind)}.json"), folder.arrays(f"{_stem(kind)}.safetensors")

    def scorer(entry: Mapping[str, Any]) -> Scorer:
        if entry["type"] == CLASSIFIER:
            view = load_view(entry["view"])
            return ClassifierScorer(view, entry["folds"], entry["multi_label"], entry["untaught"])
        return RescaledScorer.restore(_scorer_class(folder, entry["type"]), *state(entry["type"]))

    values = folder.json("recall.json")
    recall = Recall(
        list(map(scorer, folder.manifest["scorers"])),
        Fusion(**values["fusion"]),
        Fusion(**values["lexical_fusion"]),
        Shortlist(**values["shortlist"]),
        values["threshold"],
        Student.restore(*state(STUDENT)) if folder.manifest["student"] else None,
        SelfInfluence.from_arrays(folder.arrays(SELF_INFLUENCE)) if SELF_INFLUENCE in folder.names else None,
    )
    if "exits" in values:
        exits = [EarlyExit(**each | {"fusion": Fusion(**each["fusion"])}) for each in values["exits"]]
    else:  # Version 0.1.0 stored just the margin of its one exit.
        first = exit_scorers(recall.scorers, bool(recall.student))
        exits = [EarlyExit(own, recall.lexical_fusion, margin=values["exit_margin"]) for own, _ in first]
    return replace(recall, exits=exits)


def _stem(kind: str) -> str:
    return kind if kind in BUILT_IN or kind == STUDENT else REGISTERED_PREFIX + kind


def _scorer_class(folder: ModelFolder, kind: str) -> type[TrainableScorer]:
    if scorer_class := find_scorer(kind):
        return scorer_class
    raise ModelError(
        f"The model {folder.path} needs the scorer {kind!r}, which is not registered. Install the package "
        f"that lists it among the entry points of {ENTRY_POINT_GROUP}, or call `register_scorer` before "
        "loading. If a newer labelpair wrote the model, upgrade labelpair."
    )
