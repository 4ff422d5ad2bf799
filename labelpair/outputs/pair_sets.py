"""The output of `pairs`, whose files a user may have edited."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labelpair.outputs.rule import folder_output, refusal
from paircore.store.atomic import file_checksum, writing
from pairgen.io.pair_sets import LABEL_TABLE, WRITERS, write_manifest
from pairgen.io.reader import MARKER

_SLACK_SECONDS = 2
"""Copying a folder gives its files slightly different times."""


@contextmanager
def pair_set_output(path: Path, table: Path | None) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` on success. `table` is the label table that is read."""
    with folder_output(path, "pair set", _own_files) as own, writing(path):
        edited = _edited_files(path)
        if carried := LABEL_TABLE in edited and table and table.exists() and _same(table, path / LABEL_TABLE):
            edited.remove(LABEL_TABLE)
        if edited:
            advice = "To carry it over, give it to --labels." if edited == [LABEL_TABLE] else ""
            raise refusal(path, f"your edits in its {' and '.join(edited)} would be lost", advice)
        yield own.draft
        checksums = {each.name: file_checksum(each) for each in sorted(own.draft.iterdir())}
        del checksums[MARKER]
        if carried:  # It is still the user's work, so the next run must be given it too.
            checksums[LABEL_TABLE] = ""
        write_manifest(own.draft, _manifest(own.draft) | {"checksums": checksums})
        own.commit()


def _manifest(folder: Path) -> dict[str, Any]:
    """Empty unless it is labelpair's: other programs may have a file of that name."""
    try:
        manifest = json.loads((folder / MARKER).read_bytes())
        return manifest if {"format_version", "settings", "counts"} <= manifest.keys() else {}
    except (OSError, ValueError, AttributeError):
        return {}


def _own_files(folder: Path) -> set[str]:
    splits = {f"{split}.{suffix}" for split in ("train", "dev") for suffix in WRITERS}
    return {MARKER, LABEL_TABLE, *splits} if _manifest(folder) else set()


def _edited_files(folder: Path) -> list[str]:
    files = [folder / name for name in sorted(_own_files(folder) - {MARKER}) if (folder / name).exists()]
    if (checksums := _manifest(folder).get("checksums")) is not None:
        return [file.name for file in files if file_checksum(file) != checksums.get(file.name)]
    # A manifest need not have checksums, but it is always the last file to be written.
    return [file.name for file in files if _time(file) > _time(folder / MARKER) + _SLACK_SECONDS]


def _same(one: Path, other: Path) -> bool:
    return file_checksum(one) == file_checksum(other)


def _time(path: Path) -> float:
    return path.stat().st_mtime
