"""Checksums of the files that labelpair has written, by which it knows whether one has been edited since.

They lie in the user's cache and hold no text and no path. Without them, a file is judged by its content.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from paircore.store.atomic import file_checksum, real_path

FileState = Literal["as written", "edited", "unknown"]

_VERSIONS_KEPT = 50
"""An earlier output may come back to its path, from a backup or from version control."""


def state_of(path: Path) -> FileState:
    if not (written := _checksums(path)):
        return "unknown"
    return "as written" if file_checksum(path) in written else "edited"


def stamp_of(inputs: Iterable[Path]) -> str:
    """Differs once any of them has been saved."""
    return repr([(real_path(each), (own := each.stat()).st_size, own.st_mtime_ns) for each in inputs])


def is_made_from(path: Path, stamp: str) -> bool:
    """Whether it is as written from these very inputs, which thus hold all that was copied into it."""
    return _with_stamp(file_checksum(path), stamp) in _checksums(path)


def record(path: Path, draft: Path, stamp: str) -> None:
    checksum = file_checksum(draft)
    checksums = dict.fromkeys([checksum, _with_stamp(checksum, stamp), *_checksums(path)])
    with suppress(OSError):
        _receipt(path).parent.mkdir(parents=True, exist_ok=True)
        _receipt(path).write_text("\n".join(list(checksums)[: 2 * _VERSIONS_KEPT]), encoding="ascii")


def _with_stamp(checksum: str, stamp: str) -> str:
    return hashlib.sha256(os.fsencode(checksum + stamp)).hexdigest()


def _checksums(path: Path) -> list[str]:
    try:
        return _receipt(path).read_text(encoding="ascii", errors="replace").split()
    except OSError:
        return []


def _receipt(path: Path) -> Path:
    from platformdirs import user_cache_path

    name = hashlib.sha256(os.fsencode(real_path(path))).hexdigest()[:32]
    return user_cache_path("labelpair", appauthor=False) / "outputs" / name
