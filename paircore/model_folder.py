"""The files of a model folder, and the manifest that vouches for them."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from paircore.atomic import atomic_folder
from paircore.errors import ModelError, SetupError

MANIFEST = "manifest.json"
FORMAT = "labelpair-model"
FORMAT_VERSION = 1

_OWN_CHECKSUM = "manifest_checksum"
_RESTORE = "Restore the folder from a copy, or train the model again."


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    path.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def seal(folder: Path, contents: dict[str, Any]) -> None:
    """Write the manifest, with a checksum of every file that is now in the folder."""
    checksums = {path.name: _checksum(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **contents, "checksums": checksums}
    write_json(folder / MANIFEST, manifest | {_OWN_CHECKSUM: _manifest_checksum(manifest)})


@contextmanager
def atomic_model(path: Path) -> Iterator[Path]:
    """Yield a folder that replaces `path` on success. Many programs have a manifest.json, so look inside."""
    if (path / MANIFEST).is_file():
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            ours = {MANIFEST, *manifest["checksums"]} if manifest["format"] == FORMAT else set()
        except (OSError, ValueError, LookupError, TypeError):
            ours = set()
        if others := sorted({each.name for each in path.iterdir()} - ours - {".DS_Store"}):
            raise SetupError(
                f"Won't replace {path}: its {others[0]} is no part of a labelpair model. "
                "Move that away, or choose another folder."
            )
    with atomic_folder(path, marker=MANIFEST) as draft:
        yield draft


class ModelFolder:
    """A sealed folder. A file is checked against the manifest when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / MANIFEST).is_file():
            cause = f"it has no {MANIFEST}" if path.exists() else "it does not exist"
            raise ModelError(
                f"{path} is not a model folder: {cause}. Give the folder that `labelpair train` wrote."
            )
        try:
            self.manifest: dict[str, Any] = json.loads((path / MANIFEST).read_bytes())
            version = int(self.manifest["format_version"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise self.damaged(f"{MANIFEST} can't be read") from error
        if version > FORMAT_VERSION:
            raise self.too_new(f"format {version}")
        if self.manifest.get(_OWN_CHECKSUM) != _manifest_checksum(self.manifest):
            raise self.damaged(f"{MANIFEST} does not match its checksum")
        self.names: list[str] = list(self.manifest["checksums"])
        for name in self.names:
            if Path(name).name != name or not (path / name).is_file():
                raise self.damaged(f"{name} is missing")

    def file(self, name: str) -> Path:
        try:
            intact = _checksum(self.path / name) == self.manifest["checksums"].get(name)
        except OSError as error:
            raise self.damaged(f"{name} can't be read ({error.strerror})") from error
        if not intact:
            raise self.damaged(f"{name} does not match its checksum")
        return self.path / name

    def json(self, name: str) -> Any:
        return json.loads(self.file(name).read_bytes())

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return load_file(self.file(name))

    def copy_into(self, folder: Path) -> None:
        for name in self.names:
            shutil.copyfile(self.file(name), folder / name)
        write_json(folder / MANIFEST, self.manifest)

    def contents(self) -> dict[str, bytes]:
        return {name: self.file(name).read_bytes() for name in self.names} | {
            MANIFEST: json.dumps(self.manifest).encode()
        }

    def damaged(self, cause: str) -> ModelError:
        return ModelError(f"The model {self.path} is damaged: {cause}. {_RESTORE}")

    def too_new(self, what: str) -> ModelError:
        return ModelError(
            f"The model {self.path} was written by a newer labelpair ({what}). Upgrade labelpair."
        )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    vouched_for = {key: value for key, value in manifest.items() if key != _OWN_CHECKSUM}
    return hashlib.sha256(json.dumps(vouched_for, sort_keys=True).encode()).hexdigest()
