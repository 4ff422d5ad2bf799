"""Checking the arguments of the Python API, and turning them into what the workflows take."""

from collections.abc import Iterable
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from labelpair.frames import split_concatenated
from labelpair.options import PathName
from labelpair.workflows.loading.training_data import Sources
from paircore.errors import DataError, SettingsError
from paircore.io.columns.options import Columns
from paircore.io.read.label_table import LabelTable
from paircore.io.read.sources import Data
from paircore.progress import WARNINGS_ONLY, Progress
from paircore.store.model_folder import ModelFolder


def sources_from(
    data: Data | None,
    columns: Columns,
    labels: LabelTable | None,
    dev: Data | None = None,
    pairs: PathName | None = None,
    unlabeled: Data | None = None,
    *,
    pool: bool = False,
) -> Sources:
    if not isinstance(pool, bool):
        raise SettingsError("`pool` is True or False. Pass unlabelled texts as `unlabeled`.")
    folder = path_of(pairs, "pairs")
    return Sources(split_concatenated(data), columns, labels, dev, folder, unlabeled, pool_untagged=pool)


def folder_of(model: object, argument: str) -> ModelFolder:
    """Of a `Model`, or at a path."""
    if isinstance(model, str | PathLike):
        return ModelFolder(Path(model))
    if isinstance(folder := getattr(model, "_folder", None), ModelFolder):
        return folder
    raise DataError(f"`{argument}` is a {type(model).__name__}. Pass a model, or the path of its folder.")


def path_of(value: PathName | None, argument: str) -> Path | None:
    if value is not None and not isinstance(value, str | PathLike):
        raise DataError(f"`{argument}` is a {type(value).__name__}. Save it, and pass its path.")
    return None if value is None else Path(value)


def progress_for(verbose: bool) -> Progress:
    from labelpair.terminal import TerminalProgress

    return TerminalProgress() if verbose else WARNINGS_ONLY


def as_list(items: Any) -> list[str]:
    return [items] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)


def check_count(argument: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise SettingsError(f"`{argument}` can't be {value!r}. Give a whole number, {least} or more.")


def check_choice(argument: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise SettingsError(f"`{argument}` can't be {value!r}. Use one of {', '.join(get_args(choices))}.")
