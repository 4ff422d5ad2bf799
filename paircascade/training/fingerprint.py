"""A hash of all that a training depends on. Checkpoints and folds are named by it, so none is ever stale."""

import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from paircascade.training.data import TrainingData
from paircore.settings.schema import Settings
from paircore.store.backbone_identity import file_stamps


def fingerprint(training_data: TrainingData, settings: Settings, *others: object) -> str:
    digest = hashlib.sha256()
    for part in (version("labelpair"), *others, *_inputs(training_data, settings)):
        digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


def named_backbones(settings: Settings) -> list[str]:
    """A name on the Hub can come to mean other weights, so a fingerprint needs their revisions too."""
    given = [settings.encoder.backbone] if settings.encoder.enabled else []
    given += [settings.rerank.backbone] if settings.rerank.enabled else []
    given += [each.backbone for each in (*settings.views, *settings.classifiers)]
    return list(dict.fromkeys(filter(None, given)))


def _inputs(training_data: TrainingData, settings: Settings) -> Iterator[object]:
    yield settings.model_dump_json()
    pairs = (training_data.pairs.train, training_data.pairs.dev) if training_data.pairs else ()
    rows = training_data.records, training_data.dev, training_data.pool
    for part in (*rows, *pairs, training_data.labels.by_id.values()):
        yield from part
        yield None
    names: list[str | Path | None] = [settings.profiles.user_dictionary, settings.profiles.stop_words]
    names += [settings.encoder.backbone, settings.rerank.backbone]
    names += [view.backbone for view in settings.views]
    for own in settings.classifiers:
        names += [own.backbone, own.synonyms, *own.translators]
    for name in filter(None, names):
        path = Path(name).expanduser()
        # A sentence encoder has its pooling and dense layers in numbered folders.
        yield from map(file_stamps, [path, *sorted(path.glob("[0-9]*_*"))])
