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
    """AdamW, with a rate that warms up and then falls to zero."""

    def __init__(
        self,
        model: nn.Module,
        device: torch.device,
        steps: int | Callable[[], float],
        learning_rate: float,
        rate_name: str = "`rerank.learning_rate`",
    ) -> None:
        """`steps` is their number or, where that is not known, gives the share of the run that is done."""
        self._model = model.to(device)
        self._device = device
        self._precision = _mixed_precision(device)
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._weights, lr=learning_rate, fused=True)
        self._scaler = torch.GradScaler(device.type, enabled=self._precision == torch.float16)
        self._steps, self._taken = steps, 0
        self._learning_rate, self._rate_name = learning_rate, rate_name

    def _share_of_rate(self) -> float:
        if callable(self._steps):
            done = self._steps()
            return max(0.0, min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE)))
        warm_up = max(1.0, self._steps * _WARM_UP_SHARE)
        return min((self._taken + 1) / warm_up, (self._steps - self._taken) / max(self._steps - warm_up, 1))

    def state(self) -> dict[str, Tensor]:
        """The weights that learn, and the optimiser's memory of them."""
        state = {f"{number}.weight": weight.detach() for number, weight in enumerate(self._weights)}
        for number, memory in self._optimiser.state_dict()["state"].items():
            state |= {f"{number}.{name}": tensor for name, tensor in memory.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        memories: dict[int, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            number, name = key.split(".")
            if name == "weight":
                self._weights[int(number)].detach().copy_(tensor)
            else:
                memories.setdefault(int(number), {})[name] = tensor.clone()
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": memories})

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
                raise ModelError(f"The training loss is not a number. Lower {self._rate_name}.")
            self._scaler.scale(loss).backward()
            self._scaler.unscale_(self._optimiser)
            nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
            self._optimiser.param_groups[0]["lr"] = self._learning_rate * self._share_of_rate()
            self._scaler.step(self._optimiser)
            self._scaler.update()
            self._optimiser.zero_grad()
            self._taken += 1
            advance(1)
        self._model.eval()
