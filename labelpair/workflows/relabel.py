"""Changing a model's labels, whole or not at all."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from labelpair.workflows.earlier_model import RETIRED, EarlierModel
from labelpair.workflows.hierarchy import arrange
from labelpair.workflows.label_changes import Taxonomy
from labelpair.workflows.recollection import filled_fields
from labelpair.workflows.taxonomy import check_size, list_labels
from paircore.atomic import real_path
from paircore.errors import DataError, ModelError
from paircore.labels import Label, LabelSet
from paircore.model_folder import ModelFolder, atomic_model, seal
from paircore.progress import Progress
from paircore.settings import Settings
from rerank.material import Material
from rerank.relabelling import Relabelling
from rerank.stored_pool import read_pool

Change = Callable[[Taxonomy, ModelFolder], Taxonomy]


def change_labels(
    model: Path, change: Change, output: Path | None, device: str, progress: Progress
) -> tuple[EarlierModel, Material]:
    """Into `output`, or else in place. Returns the model as it was, and what it is made of now."""
    earlier, target = EarlierModel.open(model), output or model
    folder, settings = earlier.folder, _settings(earlier.folder, progress)
    in_place = real_path(target) == real_path(model)
    if not in_place and real_path(target).is_relative_to(real_path(model)):
        raise DataError(f"{target} lies in the model's folder. Put it elsewhere.")
    changed = change(Taxonomy(_sound(earlier.labels), earlier.rows, settings.task == "multi"), folder)
    material = Material(changed.rows, _label_set(changed, earlier, progress), pool=read_pool(folder))
    with atomic_model(target) as draft:
        relabelling = Relabelling(folder, material, changed.successors, settings, device, progress)
        parts = relabelling.write(draft, in_place=in_place)
        retired = {old: changed.successors.get(new or "", new) for old, new in earlier.retired.items()}
        retired |= changed.successors
        notes = {
            "fields": filled_fields(material.records),
            "label_counts": material.label_counts,
            "settings": _with_new_ids(folder.manifest["settings"], changed.successors),
            RETIRED: {old: new for old, new in retired.items() if old not in material.labels.by_id},
        }
        seal(draft, folder.manifest | notes | parts)
        if in_place and ModelFolder(model).manifest != folder.manifest:
            raise ModelError(f"Something else has changed {model} meanwhile. Run this command again.")
    return earlier, material


def _with_new_ids(settings: dict[str, Any], successors: dict[str, str | None]) -> dict[str, Any]:
    """A verbalizer's words follow their label, for the next `train --from`."""
    settings = deepcopy(settings)
    for classifier in settings.get("classifiers", ()):
        given, classifier["verbalizer"] = classifier["verbalizer"], {}
        for label, words in given.items():
            if successor := successors.get(label, label):
                classifier["verbalizer"].setdefault(successor, []).extend(words)
    return settings


def _label_set(changed: Taxonomy, earlier: EarlierModel, progress: Progress) -> LabelSet:
    with_rows = {label for row in changed.rows for label in row.labels or ()}
    headings = {changed.successors.get(each.id, each.id) or "" for each in earlier.labels.headings}
    blank = {label.id for label in changed.labels if not label.says_something}
    labels = arrange(changed.labels, with_rows, headings | blank)
    if len(labels) < 2:
        raise DataError(
            "That would leave fewer than two labels, and so no choice to make. Add another first."
        )
    if emptied := [label.id for label in changed.labels if label.id not in labels.by_id]:
        progress.warn(f"Removed {list_labels(emptied)} too, with no rows and no labels below any more.")
    had_rows = earlier.folder.manifest["label_counts"]
    if bare := [label for label in labels.ids if had_rows.get(label) and label not in with_rows]:
        progress.warn(f"That takes all the rows of the {list_labels(bare)}.")
    check_size(labels, changed.rows)
    return labels


def _sound(labels: LabelSet) -> list[Label]:
    """Older folders' parents were never checked. A missing one is added, and a cycle is cut."""
    own = [*labels, *labels.headings]
    missing = dict.fromkeys(each.parent for each in own if each.parent and each.parent not in labels.by_id)
    in_cycles = {
        each.id for each in own if labels.by_id.get(labels.path(each.id)[0], Label("")).parent == each.id
    }
    return [replace(each, parent="") if each.id in in_cycles else each for each in own] + [
        *map(Label, missing)
    ]


def _settings(folder: ModelFolder, progress: Progress) -> Settings:
    """The word lists only shape keywords, and a model may be far from where it was trained."""
    settings = Settings.model_validate(folder.manifest["settings"])
    lists = {name: getattr(settings.profiles, name) for name in ("user_dictionary", "stop_words")}
    lost = [name for name, path in lists.items() if path and not path.is_file()]
    for name in lost:
        progress.warn(f"{lists[name]} is gone, so the keywords are chosen without it.")
    return settings.model_copy(update={"profiles": settings.profiles.model_copy(update=dict.fromkeys(lost))})
