"""Reading a pair folder, which a person may have edited or made from scratch."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from paircore.errors import DataError
from paircore.io.read.tables import read_rows
from paircore.io.rows import Row, cell_text
from pairgen.sampling import Pair

MARKER = "pairs.json"
FORMAT_VERSION = 1

_SUFFIXES = (".jsonl", ".tsv", ".csv", ".txt", ".parquet")
# Spreadsheets and data frames rewrite 0 and 1 in these ways.
_LABEL_VALUES = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


@dataclass(frozen=True)
class PairSet:
    """The train and dev pairs. Each split is streamed from its file anew on every pass."""

    train: Iterable[Pair]
    dev: Iterable[Pair]


@dataclass(frozen=True)
class _PairFile:
    path: Path

    def __iter__(self) -> Iterator[Pair]:
        for row in read_rows(self.path, known=Pair._fields):
            try:
                yield _parse(row)
            except DataError as error:
                raise DataError(f"{self.path}, line {row.line}: {error}") from None


def read_pair_set(folder: Path) -> PairSet:
    """Check the folder and each file's first pair. A later bad row raises when it is reached."""
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder. Give the folder that `labelpair pairs` wrote.")
    _check_version(folder / MARKER)
    train, dev = _find(folder, "train"), _find(folder, "dev")
    if train is None:
        names = ", ".join(f"train{suffix}" for suffix in _SUFFIXES)
        raise DataError(f"{folder}: no training pairs. Add one of {names}, or run `labelpair pairs`.")
    pair_set = PairSet(train, dev or ())
    for split in (pair_set.train, pair_set.dev):
        next(iter(split), None)  # An empty file or a wrong header fails now, before any training.
    return pair_set


def _check_version(path: Path) -> None:
    if not path.exists():
        return
    try:
        version = int(json.loads(path.read_bytes())["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{path}: the file is damaged. Delete it; the pairs work without it.") from error
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path}: the pairs are in format {version}, and this labelpair reads up to {FORMAT_VERSION}. "
            "Upgrade labelpair, or run `labelpair pairs` again."
        )


def _find(folder: Path, split: str) -> _PairFile | None:
    paths = sorted(path for path in folder.glob(f"{split}.*") if path.name.lower()[len(split) :] in _SUFFIXES)
    if len(paths) > 1:
        names = " and ".join(path.name for path in paths)
        raise DataError(f"{folder}: both {names} hold {split} pairs. Keep the one that you mean.")
    return _PairFile(paths[0]) if paths else None


def _parse(row: Row) -> Pair:
    text_a, text_b, label, *origin = (cell_text(row.cells.get(column)) for column in Pair._fields)
    for column, value in (("text_a", text_a), ("text_b", text_b), ("label", label)):
        if not value:
            raise DataError(f"`{column}` is missing or empty. Every pair needs text_a, text_b and label.")
    if label.lower() not in _LABEL_VALUES:
        raise DataError(f"`label` is {label!r}. Write 1 for a match and 0 for none.")
    return Pair(text_a, text_b, _LABEL_VALUES[label.lower()], *origin)
