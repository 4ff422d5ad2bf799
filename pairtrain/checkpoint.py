"""The training checkpoint, from which a fine-tuning or a pre-training resumes."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from paircore.errors import ModelError
from paircore.store.atomic import atomic_file


@dataclass(frozen=True)
class Checkpoint:
    """A safetensors file of tensors and JSON values. Whoever names it must make sure that it is not stale."""

    path: Path

    def part(self, name: str) -> "Checkpoint":
        return Checkpoint(self.path.with_name(f"{self.path.name}-{name}"))

    def save(self, tensors: dict[str, Tensor], values: dict[str, Any] | None = None) -> None:
        tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
        text = json.dumps(values or {})
        with atomic_file(self.path) as draft:
            try:
                save_file(tensors, draft, {"values": text, "checksum": _checksum(tensors, text)})
            except SafetensorError as error:  # Such as a full disk, which `atomic_file` explains.
                raise OSError(str(error)) from error

    def load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Both are empty if nothing has been saved."""
        if not self.path.exists():
            return {}, {}
        try:
            with safe_open(self.path, "pt") as file:
                tensors = {name: file.get_tensor(name) for name in list(file.keys())}
                metadata = file.metadata()
            # A fine-tuning by labelpair 0.1.0 saved tensors alone.
            if metadata and metadata["checksum"] != _checksum(tensors, metadata["values"]):
                raise ValueError("it does not match its checksum")
            return tensors, json.loads(metadata["values"]) if metadata else {}
        except (OSError, SafetensorError, ValueError, LookupError) as error:
            raise ModelError(
                f"The checkpoint {self.path} is damaged: {error}. Delete it to start again."
            ) from error


def _checksum(tensors: dict[str, Tensor], text: str) -> str:
    checksum = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{list(tensor.shape)}{tensor.dtype}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)
