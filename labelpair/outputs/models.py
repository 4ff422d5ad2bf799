"""A model as an output. One that was changed since its training may be the only place that has the change."""

import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from labelpair.outputs.rule import folder_output, refusal
from labelpair.workflows.loading.warm_start import RETIRED, WarmStart
from labelpair.workflows.merging.identity import RowKey, match_rows
from labelpair.workflows.taxonomy.label_set import list_labels
from labelpair_recall.storage import CLASSIFIER
from paircore.errors import ModelError
from paircore.labels import LabelSet
from paircore.records import Record
from paircore.settings.schema import Settings
from paircore.splits import text_key
from paircore.store.atomic import DRAFT_PREFIX, real_path, writing
from paircore.store.history import HISTORY
from paircore.store.model_folder import ModelFolder, model_files, write_manifest

_CHECKPOINT = re.compile(rf"[\da-f]{{24}}-|{re.escape(DRAFT_PREFIX)}")


def lineage(parent: WarmStart | None) -> dict[str, Any]:
    """The manifest's entries for a model that is made from `parent`."""
    return {"parent": parent.folder.checksum, "revisions": _revisions(parent.folder)} if parent else {}


class ModelOutput:
    """An empty folder to fill, and the model that it will replace."""

    def __init__(self, path: Path, draft: Path) -> None:
        self.path, self.draft = path, draft
        self.checkpoints = real_path(path).with_name(f"{real_path(path).name}.checkpoints")
        """Made only by a long tuning, or one in folds. They go once the model is written."""
        self.old: WarmStart | None = None
        with suppress(ModelError):
            self.old = WarmStart.open(path)

    def check(self, labels: LabelSet, rows: Sequence[Record], source: ModelFolder | None) -> None:
        """Refuse a model of these labels and rows, made from `source`, if it lacks the old one's changes."""
        if self.old is None or _is_superseded(self.old.folder, source):
            return
        if losses := " and ".join(_losses(self.old, labels, rows)):
            raise refusal(
                self.path,
                f"it was changed after its training, and the new model would lose {losses}",
                f"To carry that over, train with --from {self.path}.",
            )


@contextmanager
def model_output(path: Path) -> Iterator[ModelOutput]:
    """Enter it before reading any model that the new one is made from, which may be this very one."""
    with folder_output(path, "model", model_files) as own, writing(path):
        yield (output := ModelOutput(path, own.draft))
        new = ModelFolder(own.draft)
        if output.old and _is_change_of(output.old.folder, new):
            write_manifest(own.draft, new.manifest | {"revisions": [*_revisions(new), new.checksum]})
        own.commit()
    with suppress(OSError):
        for left in output.checkpoints.iterdir():
            if _CHECKPOINT.match(left.name):
                shutil.rmtree(left) if left.is_dir() else left.unlink()
        output.checkpoints.rmdir()


def save_copy(folder: ModelFolder, path: Path, *, changed_from: Collection[str]) -> None:
    """`changed_from` has the checksums of the folders that the model is a change of."""
    with model_output(path) as output:
        if (old := output.old) and old.folder.checksum in changed_from:
            # However many changes were made in memory, they are one change of that folder.
            _check_classifier_kept(old.folder, folder)
            folder.copy_into(output.draft)
            write_manifest(output.draft, {**folder.manifest, **lineage(old)})
        else:
            own = WarmStart(folder)
            output.check(own.labels, own.rows, folder if _is_derived(folder) else None)
            folder.copy_into(output.draft)


def _check_classifier_kept(old: ModelFolder, new: ModelFolder) -> None:
    """A change of labels drops a fine-tuned classifier, though the settings still ask for it."""
    had, has = (any(each["type"] == CLASSIFIER for each in own.manifest["scorers"]) for own in (old, new))
    settings = Settings.model_validate(new.manifest["settings"])
    if had and not has and settings.classifiers and not settings.has_only_preset_classifier:
        raise refusal(
            old.path,
            "its fine-tuned classifier would be lost",
            "To tune one for the changed labels, use `train(start_from=model)`.",
        )


def _is_derived(folder: ModelFolder) -> bool:
    """Whether it was made from another model, by a change of labels or by `--from`."""
    return RETIRED in folder.manifest


def _is_superseded(old: ModelFolder, source: ModelFolder | None) -> bool:
    """A changed copy gives way to another, since that may be the same command run again."""
    if source is None:
        return not _is_derived(old)
    return {source.checksum, *_revisions(source)}.issuperset(_revisions(old))


def _is_change_of(old: ModelFolder, new: ModelFolder) -> bool:
    """Saving the same change twice leaves it a change."""
    return new.manifest.get("parent") == old.checksum or new.checksum in _revisions(old)


def _revisions(folder: ModelFolder) -> list[str]:
    """Where the manifest lists none, the ids that it has retired show that there were some."""
    return list(folder.manifest.get("revisions", folder.manifest.get(RETIRED, ())))


def _losses(old: WarmStart, labels: LabelSet, rows: Sequence[Record]) -> Iterator[str]:
    if lacking := [label for label in old.labels.by_id if label not in labels.by_id]:
        yield f"the {list_labels(lacking)}"
    elif undone := [label for label in old.retired if label in labels.by_id]:
        yield f"the change to the {list_labels(undone)}"
    elif others := [
        own.id
        for own in old.labels.by_id.values()
        if (own.name, own.parent) != (labels.by_id[own.id].name, labels.by_id[own.id].parent)
    ]:
        yield f"the name or parent of the {list_labels(others)}"
    if lost := _lost_rows(old, rows):
        yield f"the labels of {len(lost):,} of its rows, first {lost[0]!r}"


def _lost_rows(old: WarmStart, rows: Sequence[Record]) -> list[str]:
    """Those that would go, or go back to former labels. A label that a row never had is the user's news."""
    same = {(text_key(row.text), frozenset(row.labels or ())) for row in rows}
    left = [
        row
        for row in old.tracked_rows
        if (text_key(row.record.text), frozenset(row.record.labels or ())) not in same
    ]
    matches = match_rows([RowKey.of(row, True) for row in rows], [row.key for row in left]) if left else []
    lost, has_history = [], HISTORY in old.folder.names
    for row, places in zip(left, matches, strict=True):
        former = {frozenset(each.labels) for each in row.history.annotations}
        former.discard(frozenset(row.record.labels or ()))
        if not places or frozenset(rows[places[0]].labels or ()) in former or not has_history:
            lost.append(row.record.id)
    return lost
