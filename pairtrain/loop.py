"""The one training loop."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

from paircore.errors import ModelError, SetupError

Batch = TypeVar("Batch")

_WARM_UP_SHARE = 0.1


def training_device(choice: str) -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise SetupError(
            "The device is cuda, but torch finds no usable GPU. Install its CUDA build, or use --device cpu."
        )
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


def _mixed_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Where bfloat16 is emulated, it is slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


class Trainer:
    """AdamW over a known number of steps, with a rate that warms up and then falls to zero."""

    def __init__(self, model: nn.Module, device: torch.device, steps: int, learning_rate: float) -> None:
        self._model = model.to(device)
        self._device = device
        self._precision = _mixed_precision(device)
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._weights, lr=learning_rate, fused=True)
        self._scaler = torch.GradScaler(device.type, enabled=self._precision == torch.float16)
        warm_up = max(1.0, steps * _WARM_UP_SHARE)
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / max(steps - warm_up, 1))
        )

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._precision, enabled=self._precision is not None)

    def run(
        self, batches: Iterable[Batch], loss_of: Callable[[Batch], Tensor], advance: Callable[[int], None]
    ) -> None:
        """Take a step for each batch. A later call goes on where this one stopped."""
        self._model.train()
        for batch in batches:
            with self.autocast():
                loss = loss_of(batch)
            if not loss.isfinite():
                raise ModelError("The training loss is not a number. Lower `rerank.learning_rate`.")
            self._scaler.scale(loss).backward()
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
            self._scaler.step(self._optimiser)
            self._scaler.update()
            self._optimiser.zero_grad()
            self._schedule.step()
            advance(1)
        self._model.eval()
