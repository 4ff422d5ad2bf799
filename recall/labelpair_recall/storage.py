"""Recall in a model folder."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from labelpair_recall.features.views import View
from labelpair_recall.fusion import Fusion
from labelpair_recall.model import Recall
from labelpair_recall.scorers.base import Scorer, State
from labelpair_recall.scorers.classifier import ClassifierScorer
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.scorers.student import Student
from labelpair_recall.shortlist import Shortlist
from paircore.store.model_folder import ModelFolder, write_arrays, write_json

CLASSIFIER = ClassifierScorer.kind
STUDENT = "student"

_SCORERS: dict[str, type[LexicalScorer | EncoderScorer | Student]] = {
    each.kind: each for each in (LexicalScorer, EncoderScorer, Student)
}
_VERSIONS = {kind: each.version for kind, each in _SCORERS.items()} | {CLASSIFIER: ClassifierScorer.version}


def write_recall(folder: Path, recall: Recall, exit_margin: float | None) -> dict[str, Any]:
    """Returns the manifest's entries."""

    def write(name: str, scorer: Scorer) -> dict[str, Any]:
        values, arrays = scorer.state()
        if scorer.kind == CLASSIFIER:  # Its weights are in its graph.
            return {"type": scorer.kind, "version": scorer.version, **values}
        write_json(folder / f"{name}.json", values)
        write_arrays(folder / f"{name}.safetensors", arrays)
        return {"type": scorer.kind, "version": scorer.version}

    parts = {name: asdict(getattr(recall, name)) for name in ("fusion", "lexical_fusion", "shortlist")}
    write_json(folder / "recall.json", {**parts, "threshold": recall.threshold, "exit_margin": exit_margin})
    return {
        "scorers": [write(scorer.kind, scorer) for scorer in recall.scorers],
        STUDENT: recall.student and write(STUDENT, recall.student),
    }


def check_versions(folder: ModelFolder) -> None:
    for scorer in filter(None, [*folder.manifest["scorers"], folder.manifest[STUDENT]]):
        if scorer["version"] > _VERSIONS.get(scorer["type"], -1):
            raise folder.too_new(f"the scorer {scorer['type']}, version {scorer['version']}")


def read_recall(
    folder: ModelFolder, load_view: Callable[[dict[str, Any]], View]
) -> tuple[Recall, float | None]:
    """Also gives the early exit's margin. `load_view` is for scorers that have a graph of their own."""

    def state(name: str) -> State:
        return folder.json(f"{name}.json"), folder.arrays(f"{name}.safetensors")

    def scorer(entry: dict[str, Any]) -> Scorer:
        if entry["type"] == CLASSIFIER:
            view = load_view(entry["view"])
            return ClassifierScorer(view, entry["folds"], entry["multi_label"], entry["untaught"])
        return _SCORERS[entry["type"]].restore(*state(entry["type"]))

    values, student = folder.json("recall.json"), folder.manifest[STUDENT]
    recall = Recall(
        list(map(scorer, folder.manifest["scorers"])),
        Fusion(**values["fusion"]),
        Fusion(**values["lexical_fusion"]),
        Shortlist(**values["shortlist"]),
        values["threshold"],
        _SCORERS[student["type"]].restore(*state(STUDENT)) if student else None,
    )
    return recall, values["exit_margin"]
