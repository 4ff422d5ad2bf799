"""The folder beside an output that holds an unfinished job. docs/guides/batch.md has its format."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from labelpair_serve.batch.parts import Part
from paircore.errors import SettingsError, SetupError
from paircore.store.atomic import PRIVATE, real_path, remove_if_possible, writing

FORMAT = "labelpair-job"
FORMAT_VERSION = 1

_JOB = "job.json"
_LOCK = "lock"
"""An empty file that a stored job may have."""
_DRAFTS = "drafts"
_PART = ".part"
_RESTART = "add --restart to drop that work and start again"


@contextmanager
def open_job_store(output: Path) -> Iterator["JobStore"]:
    """For the output's one writer. The folder goes with the block unless it has finished parts."""
    store = JobStore(output)
    folder = store.folder
    with writing(folder):
        folder.mkdir(PRIVATE, exist_ok=True)
    try:
        yield store
    finally:
        shutil.rmtree(folder / _DRAFTS, ignore_errors=True)
        if not store.names():
            remove_if_possible(folder / _JOB, folder / _LOCK, folder)


class JobStore:
    """An unfinished job's terms and finished parts, on disk."""

    def __init__(self, output: Path) -> None:
        self.folder = real_path(output).with_name(f"{real_path(output).name}.unfinished")

    def names(self) -> list[str]:
        return [path.stem for path in self.folder.glob(f"*{_PART}")]

    def begin(self, terms: dict[str, Any], warn: Callable[[str], None]) -> str:
        """Record what the job depends on, unless its finished parts depend on something else.

        Returns a checksum of those terms.
        """
        job = {"format": FORMAT, "format_version": FORMAT_VERSION, "terms": terms}
        checksum = _json_checksum(job)
        if self.names():
            if (before := self._recorded_terms()) is None:
                warn(f"{self.folder / _JOB} is damaged. The finished rows that fit this run are kept.")
            else:
                self._check_same(before, terms)
        with writing(self.folder):
            shutil.rmtree(self.folder / _DRAFTS, ignore_errors=True)
            (self.folder / _DRAFTS).mkdir()
        self._store(_JOB, json.dumps(job | {"checksum": checksum}, indent=1).encode())
        return checksum

    def save(self, part: Part) -> None:
        head = {key: value for key, value in vars(part).items() if value and key != "piece"}
        content = json.dumps(head).encode() + b"\n" + part.piece
        self._store(part.name + _PART, _checksum(content).encode() + b"\n" + content)

    def load(self, name: str) -> Part | None:
        """`None` if it is missing or damaged."""
        try:
            checksum, _, content = (self.folder / f"{name}{_PART}").read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != _checksum(content).encode():
            return None
        head, _, piece = content.partition(b"\n")
        part = Part(**json.loads(head), piece=piece)
        return part if part.name == name else None

    def clear(self) -> None:
        with writing(self.folder):
            for name in self.names():
                (self.folder / f"{name}{_PART}").unlink()

    def _store(self, name: str, content: bytes) -> None:
        draft = self.folder / _DRAFTS / name
        with writing(self.folder):
            draft.write_bytes(content)
            draft.replace(self.folder / name)

    def _recorded_terms(self) -> dict[str, Any] | None:
        try:
            job = json.loads((self.folder / _JOB).read_bytes())
            version, checksum = int(job["format_version"]), job.pop("checksum", None)
        except (OSError, ValueError, LookupError, TypeError):
            return None
        if version > FORMAT_VERSION:
            raise SetupError(
                f"{self.folder} was written by a newer labelpair (format {version}). "
                f"Upgrade labelpair, or {_RESTART}."
            )
        return job["terms"] if checksum == _json_checksum(job) else None

    def _check_same(self, before: dict[str, Any], now: dict[str, Any]) -> None:
        changes = [
            _change(key, before.get(key), now.get(key))
            for key in before | now
            # That term follows from the model and the options, whose change says more.
            if before.get(key) != now.get(key) and key != "paths"
        ]
        if changes:
            raise SettingsError(
                f"The unfinished job in {self.folder} was started with {' and '.join(changes)}. "
                f"Run it as it was started, or {_RESTART}."
            )


def _change(key: str, before: Any, now: Any) -> str:
    if key == "model":
        return "another model"
    option = f"--{key.replace('_', '-')}"
    if isinstance(before, bool) or before is None:
        return option if before else f"no {option}"
    return f"{option} {before}" + ("" if now is None else f" (now {now})")


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _json_checksum(value: Any) -> str:
    return _checksum(json.dumps(value, sort_keys=True).encode())
