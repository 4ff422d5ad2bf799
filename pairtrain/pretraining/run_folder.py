"""The folder of a pre-training run. It holds a checkpoint until the run ends, and then the model."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from paircore.errors import ModelError, SettingsError, SetupError
from paircore.store.atomic import DRAFT_PREFIX, atomic_file
from paircore.store.model_folder import write_json

MARKER = "pretraining.json"
CHECKPOINT = "checkpoint.safetensors"
_CONFIG = "config.json"
_WEIGHTS = "model.safetensors"
_DRAFTS = f"{DRAFT_PREFIX}files"


def is_unfinished(path: Path) -> bool:
    return (path / MARKER).is_file() and not (path / _CONFIG).exists()


class RunFolder:
    def __init__(self, path: Path, job: dict[str, Any]) -> None:
        """`job` is all that decides the result, under the names that a user knows."""
        if path.is_file():
            raise SetupError(f"Can't write the folder {path}: a file has that name. Choose another path.")
        others = [each for each in path.glob("*") if not each.name.startswith(DRAFT_PREFIX)]
        if others and not (path / MARKER).is_file():
            raise SetupError(
                f"Won't replace {path}: it is not empty and has no {MARKER}, so it holds something else. "
                "Choose a new or empty folder."
            )
        self.path = path
        self._job = job
        self.report: dict[str, Any] | None = None
        """Set if this same job has run to its end here."""
        has_model = (path / _CONFIG).exists() and (path / _WEIGHTS).exists()
        if has_model or (path / CHECKPOINT).exists():
            report = self._check_same_job()
            self.report = report if has_model else None

    def _check_same_job(self) -> dict[str, Any] | None:
        try:
            stored = json.loads((self.path / MARKER).read_bytes())
            changed = [name for name, value in self._job.items() if stored["job"][name] != value]
            report = stored["report"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"{self.path / MARKER} is damaged. Choose another folder, or delete this one to start again."
            ) from error
        if changed:
            raise SettingsError(
                f"{self.path} holds {'a finished' if report else 'an unfinished'} run that differs in "
                f"{', '.join(changed)}. Repeat its command, choose another folder, or delete this one."
            )
        return report

    def begin(self) -> None:
        self._mark(None)
        # A hard kill leaves its draft behind, which is as large as the checkpoint.
        shutil.rmtree(self.path / _DRAFTS, ignore_errors=True)

    def save_checkpoint(self, tensors: dict[str, Tensor], values: dict[str, Any]) -> None:
        tensors, text = {name: each.cpu().contiguous() for name, each in tensors.items()}, json.dumps(values)
        with self._draft() as draft:
            save_file(tensors, draft / CHECKPOINT, {"values": text, "checksum": _checksum(tensors, text)})
            (draft / CHECKPOINT).replace(self.path / CHECKPOINT)

    def load_checkpoint(self, restore: Callable[[dict[str, Tensor]], None]) -> dict[str, Any] | None:
        """Hand its tensors to `restore` and return its values, if there is one."""
        if not (path := self.path / CHECKPOINT).exists():
            return None
        try:
            with safe_open(path, "pt") as file:
                tensors, notes = {name: file.get_tensor(name) for name in list(file.keys())}, file.metadata()
            if notes["checksum"] != _checksum(tensors, notes["values"]):
                raise ValueError("it does not match its checksum")
        except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
            raise ModelError(
                f"The checkpoint {path} is damaged: {error}. Delete it to start again."
            ) from error
        restore(tensors)
        return dict(json.loads(notes["values"]))

    def finish(self, save_model: Callable[[Path], None], report: dict[str, Any]) -> None:
        with self._draft() as draft:
            save_model(draft)
            self._mark(report)
            # Until the configuration is there, nothing takes the folder for a model.
            for file in sorted(draft.iterdir(), key=lambda file: file.name == _CONFIG):
                shutil.copymode(self.path / MARKER, file)  # safetensors writes for the owner alone.
                file.replace(self.path / file.name)
            (self.path / CHECKPOINT).unlink(missing_ok=True)

    def _mark(self, report: dict[str, Any] | None) -> None:
        with atomic_file(self.path / MARKER) as draft:
            write_json(draft, {"job": self._job, "report": report})

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        draft = self.path / _DRAFTS
        try:
            draft.mkdir()
            yield draft
        except (OSError, SafetensorError) as error:
            raise SetupError(
                f"Can't write in {self.path}: {error}. Check the free space, then run the same command again."
            ) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _checksum(tensors: dict[str, Tensor], text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{list(tensor.shape)}{tensor.dtype}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)
