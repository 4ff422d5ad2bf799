"""Where a fine-tuning has got to, kept so that it can go on after a kill."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from paircore.store.atomic import atomic_file


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    """Its name must stand for all that the tuning depends on, so that a stale one is never found."""

    def part(self, name: str) -> "Checkpoint":
        return Checkpoint(self.path.with_name(f"{self.path.name}-{name}"))

    def save(self, tensors: dict[str, Tensor]) -> None:
        with atomic_file(self.path) as draft:
            draft.write_bytes(save({name: each.cpu().contiguous() for name, each in tensors.items()}))

    def load(self) -> dict[str, Tensor]:
        try:
            return load(self.path.read_bytes())
        except (OSError, SafetensorError):  # A damaged one only costs its work.
            return {}
