"""A model's labels, for the terminal and for programs."""

from pathlib import Path
from typing import Any

from labelpair.terminal import say, show_table
from labelpair.workflows.loading.warm_start import WarmStart
from labelpair.workflows.taxonomy.label_set import list_labels
from paircascade.storage.save import read_labels
from paircascade.training.data import TrainingData
from paircore.store.model_folder import ModelFolder

_KEYWORDS_SHOWN = 5


def describe_labels(folder: ModelFolder) -> list[dict[str, Any]]:
    """Each parent comes just before its children."""
    labels, counts = read_labels(folder, profiled=True), folder.manifest["label_counts"]
    place = {label_id: at for at, label_id in enumerate(labels.by_id)}
    in_order = sorted(labels.by_id, key=lambda own: [place.get(each, -1) for each in labels.path(own)])
    return [
        {
            "id": label.id,
            "name": label.name,
            "aliases": label.aliases,
            "description": label.description,
            "keywords": label.keywords,
            "parent": label.parent or None,
            "level": len(labels.path(label.id)),
            "heading": label.id not in labels.column,
            "rows": counts.get(label.id, 0),
        }
        for label in map(labels.by_id.__getitem__, in_order)
    ]


def show_labels(folder: ModelFolder) -> None:
    show_table(
        ["id", "name", "rows", "keywords"],
        [
            [
                "· " * (each["level"] - 1) + each["id"],
                " ".join([each["name"], *(f"({alias})" for alias in each["aliases"])]).strip(),
                "" if each["heading"] else each["rows"],
                ", ".join(each["keywords"][:_KEYWORDS_SHOWN]),
            ]
            for each in describe_labels(folder)
        ],
    )


def say_what_changed(warm_start: WarmStart, now: TrainingData, path: Path) -> None:
    before, after = warm_start.labels.by_id, now.labels.by_id
    for verb, ours, theirs in (("New", after, before), ("Gone", before, after)):
        if ids := [label for label in ours if label not in theirs]:
            say(f"{verb}: {list_labels(ids)}.")
    more = len(now.records) - len(warm_start.rows)
    difference = f" ({abs(more):,} {'more' if more > 0 else 'fewer'})" if more else ""
    source = f"{len(now.records):,} texts{difference}" if now.records else "their names and descriptions"
    say(f"Wrote {path}: {len(now.labels):,} labels, learnt from {source}.")
