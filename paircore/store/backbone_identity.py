"""Telling whether a backbone is still the one that some stored work was made with.

A folder can change under the same name. Each function here costs more than the one before, and recognises
more copies of a backbone as the same. What they return is part of stored names, so it must not change.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from paircore.errors import ModelError
from paircore.store.atomic import file_checksum


def file_stamps(name: str | Path) -> list[tuple[str, int, int]]:
    """The name, size and time of a file, or of each in a folder. A model on the Hub has none."""
    files = sorted(Path(name).iterdir()) if Path(name).is_dir() else [Path(name)]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


def files_checksum(name: str) -> str:
    """The same for a copy of the folder. A model on the Hub is known by its name."""
    if not Path(name).is_dir():
        return name
    try:
        files = [Path(name, file) for file, _, _ in file_stamps(name) if not file.startswith(".")]
        return hashlib.sha256(bytes.fromhex("".join(map(file_checksum, files)))).hexdigest()
    except OSError as error:
        raise ModelError(f"Can't read the backbone {name!r}: {error}. Check the permissions.") from error


def weights_checksum(configuration: object, weights: Iterable[np.ndarray]) -> str:
    """Of a loaded backbone, whatever its name or the format of its files."""
    checksum = hashlib.sha256(json.dumps(configuration).encode())
    for weight in weights:
        checksum.update(np.ascontiguousarray(weight).data)
    return checksum.hexdigest()
