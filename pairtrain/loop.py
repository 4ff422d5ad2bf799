"""The one training loop."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import TypeVar

import torch
from torch import Tensor, nn

from paircore.errors import ModelError, SetupError
from pairtrain.checkpoint import Checkpoint

Batch = TypeVar("Batch")

CHECKPOINT_SECONDS = 300
_WARM_UP_SHARE = 0.1


def training_device(choice: str) -> torch.device:
    if choice == "cuda" and not torch.cuda.is_available():
        raise SetupError(
            "The device is cuda, but torch finds no usable GPU. Install its CUDA build, or use --device cpu."
        )
    return torch.device("cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class for this.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise SetupError(f"There is too little memory to train. {advice}") from error
        raise


def _mixed_precision(device: torch.device) -> torch.dtype | None:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    # Where bfloat16 is emulated, it is slower than float32.
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None


def autocast(device: torch.device) -> torch.autocast:
    precision = _mixed_precision(device)
    return torch.autocast(device.type, precision, enabled=precision is not None)


class Trainer:
    """AdamW, with a rate that warms up and then falls to zero."""

    def __init__(
        self,
        model: nn.Module,
        device: torch.device,
        steps: int | Callable[[], float],
        learning_rate: float,
        rate_name: str = "`rerank.learning_rate`",
        *,
        rates: Mapping[nn.Module, float] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """`steps` is their number or, where that is not known, gives the share of the run that is done.

        `rates` multiply the learning rate for parts of the model. With a `checkpoint` from an earlier try,
        the steps that it holds are passed over, so the batches must come again as they did.
        """
        self._model = model.to(device)
        self._device = device
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        factors = {weight: rate for part, rate in (rates or {}).items() for weight in part.parameters()}
        # In runs, so that the optimiser numbers the weights as `_weights` does.
        runs = groupby(self._weights, lambda weight: factors.get(weight, 1.0))
        groups = [{"params": list(weights), "factor": factor} for factor, weights in runs]
        self._optimiser = torch.optim.AdamW(groups, lr=learning_rate, fused=True)
        self._scaler = torch.GradScaler(device.type, enabled=_mixed_precision(device) == torch.float16)
        self._steps, self._taken = steps, 0
        self._learning_rate, self._rate_name = learning_rate, rate_name
        self.notes: dict[str, Tensor] = {}
        """Whatever else the caller needs from a checkpoint."""
        self._checkpoint, self._saved_at, self._done_before = checkpoint, time.monotonic(), 0
        with suppress(ModelError):  # A damaged checkpoint only costs its work.
            if checkpoint and (saved := checkpoint.load()[0]):
                self._resume(saved)

    def _share_of_rate(self) -> float:
        if callable(self._steps):
            done = self._steps()
            return max(0.0, min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE)))
        warm_up = max(1.0, self._steps * _WARM_UP_SHARE)
        return min((self._taken + 1) / warm_up, (self._steps - self._taken) / max(self._steps - warm_up, 1))

    def state(self) -> dict[str, Tensor]:
        """The trainable weights, and the optimiser's moments of them."""
        state = {f"{number}.weight": weight.detach() for number, weight in enumerate(self._weights)}
        for number, own in self._optimiser.state_dict()["state"].items():
            state |= {f"{number}.{name}": tensor for name, tensor in own.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in state.items():
            number, name = key.split(".")
            if name == "weight":
                self._weights[int(number)].detach().copy_(tensor)
            else:
                moments.setdefault(int(number), {})[name] = tensor.clone()
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})

    def save(self, *, finished: bool = False) -> None:
        """A `finished` training has no more use for the optimiser's moments."""
        if self._checkpoint:
            state = {key: each for key, each in self.state().items() if not finished or "weight" in key}
            own = {"taken": torch.tensor(self._taken), "random": torch.get_rng_state()}
            parts = {"state": state, "buffer": dict(self._model.named_buffers()), "note": self.notes}
            self._checkpoint.save(
                own | {f"{part}/{name}": each for part in parts for name, each in parts[part].items()}
            )
            self._saved_at = time.monotonic()

    def _resume(self, saved: dict[str, Tensor]) -> None:
        def part(name: str) -> dict[str, Tensor]:
            return {key.partition("/")[2]: each for key, each in saved.items() if key.startswith(f"{name}/")}

        self.restore(part("state"))
        for name, buffer in part("buffer").items():
            self._model.get_buffer(name).copy_(buffer)
        # Copies, since Windows can't replace a file that is still mapped into memory.
        self.notes = {name: each.clone() for name, each in part("note").items()}
        self._done_before = int(saved["taken"])
        torch.set_rng_state(saved["random"].clone())

    def run(
        self, batches: Iterable[Batch], loss_of: Callable[[Batch], Tensor], advance: Callable[[int], None]
    ) -> None:
        """Take a step for each batch. A later call goes on where this one stopped."""
        self._model.train()
        for batch in batches:
            if is_new := self._taken >= self._done_before:
                self._step(batch, loss_of)
            self._taken += 1
            waited = time.monotonic() - self._saved_at
            if is_new and self._checkpoint and waited >= CHECKPOINT_SECONDS:
                self.save()
            advance(1)
        self._model.eval()

    def _step(self, batch: Batch, loss_of: Callable[[Batch], Tensor]) -> None:
        with autocast(self._device):
            loss = loss_of(batch)
        if not loss.isfinite():
            raise ModelError(f"The training loss is not a number. Lower {self._rate_name}.")
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        rate = self._learning_rate * self._share_of_rate()
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
