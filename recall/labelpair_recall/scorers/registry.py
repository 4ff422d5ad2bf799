"""The scorers that recall may fit: the built-in ones, registered ones, and those of installed packages."""

import inspect
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from labelpair_recall.scorers.base import TrainableScorer
from labelpair_recall.scorers.classifier import ClassifierScorer
from labelpair_recall.scorers.codes import CodeScorer
from labelpair_recall.scorers.encoder import EncoderScorer
from labelpair_recall.scorers.lexical import LexicalScorer
from labelpair_recall.scorers.names import NameScorer
from labelpair_recall.scorers.rules import RuleScorer
from labelpair_recall.scorers.student import Student
from labelpair_recall.scorers.title import TitleScorer
from labelpair_recall.training_set import TrainingSet
from paircore.errors import SetupError
from paircore.settings.schema import Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "labelpair.scorers"
BUILT_IN: dict[str, type[TrainableScorer]] = {
    each.kind: each
    for each in (LexicalScorer, EncoderScorer, TitleScorer, CodeScorer, NameScorer, RuleScorer)
}
"""The lexical scorer comes first, since the early exit reads the first column of scores."""

_registered: dict[str, type[TrainableScorer]] = {}
_Class = TypeVar("_Class", bound=type[TrainableScorer])


def register_scorer(scorer: _Class) -> _Class:
    """Let a scorer take part in this process's trainings, and load from its models. Works as a decorator."""
    if not (inspect.isclass(scorer) and issubclass(scorer, TrainableScorer)):
        raise SetupError(f"{scorer!r} is not a scorer. Give a subclass of BaseScorer.")
    name, kind = scorer.__name__, getattr(scorer, "kind", None)
    if missing := sorted(scorer.__abstractmethods__):
        raise SetupError(f"The scorer {name} lacks {', '.join(missing)}. Define each as a method.")
    if not (isinstance(kind, str) and re.fullmatch(r"[a-z0-9_-]{1,64}", kind)):  # It names files.
        raise SetupError(f"The kind of {name} can't be {kind!r}. Give it up to 64 of a-z, 0-9, _ and -.")
    # By name, so that a notebook's cell can be run again.
    if kind in (*BUILT_IN, ClassifierScorer.kind, Student.kind) or (
        repr(_registered.get(kind, scorer)) != repr(scorer)
    ):
        raise SetupError(f"Another scorer has the kind {kind!r}. Give {name} a kind of its own.")
    _registered[kind] = scorer
    return scorer


def find_scorer(kind: str) -> type[TrainableScorer] | None:
    """Installed packages are searched only for an unknown kind, so other models load without that delay."""
    if kind not in BUILT_IN | _registered and (entry := _entry_points().get(kind)):
        source = f"The entry point `{kind} = {entry.value}` in {ENTRY_POINT_GROUP}"
        try:
            scorer = entry.load()
        except Exception as error:
            raise SetupError(f"{source} can't be loaded: {error}. Mend or uninstall its package.") from error
        if register_scorer(scorer).kind != kind:
            raise SetupError(f"{source} has the kind {scorer.kind!r}. Name the entry point after it.")
    return (BUILT_IN | _registered).get(kind)


def applicable_scorers(
    training_set: TrainingSet, encoded: np.ndarray | None, settings: Settings
) -> list[type[TrainableScorer]]:
    """The built-in ones, and then the others by kind, so that the order of imports changes no model."""
    kinds = dict.fromkeys([*BUILT_IN, *sorted({*_registered, *_entry_points()})])
    return [
        each for each in map(find_scorer, kinds) if each and each.applies(training_set, encoded, settings)
    ]


def stack_scores(scores: Sequence[np.ndarray]) -> np.ndarray:
    """Rows × labels × scorers. NaN is no score, as for a row without codes: the lexical one stands in."""
    stacked = np.stack(scores, axis=-1)
    return np.where(np.isnan(stacked), stacked[..., :1], stacked)


@cache
def _entry_points() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
