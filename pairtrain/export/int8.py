"""Quantising dense layers to 8 bits, and the calibration that this needs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

LEVELS = 127
MIDDLE = 128
BLOCK = 128
_LOWEST_GELU = -0.17
ACTIVATION_ZERO = 24
"""The level of zero, of 256, for what a GELU or a ReLU gives."""
ACTIVATION_REACH = -_LOWEST_GELU * (255 - ACTIVATION_ZERO) / ACTIVATION_ZERO
"""The levels must reach this far above zero, for those below it to hold any GELU."""
FEWEST_TOKENS_FOR_FIXED_STEPS = 400
"""Fewer would not show how far a channel reaches."""
_SHARE_MOVED_TO_WEIGHTS = 0.6
_SHARE_OF_A_RANGE_MOVED = 0.75


@dataclass
class InputStatistics:
    """What a dense layer's input channels were like on the calibration texts."""

    total: np.ndarray
    fourth_powers: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    output_range: np.ndarray
    """2 × outputs: the lowest and the highest that the layer made of them."""
    tokens: int = 0

    def reaching(self, lowest: np.ndarray, highest: np.ndarray) -> "InputStatistics":
        return replace(
            self, lowest=np.minimum(self.lowest, lowest), highest=np.maximum(self.highest, highest)
        )

    @property
    def mean(self) -> np.ndarray:
        return self.total / self.tokens

    @property
    def size(self) -> np.ndarray:
        """The fourth moment heeds outliers, and is steadier on a small sample than the maximum."""
        return (self.fourth_powers / self.tokens) ** 0.25

    @property
    def is_activation(self) -> bool:
        """Whether they are like a GELU's or a ReLU's outputs: large, but never far below zero."""
        return bool(self.lowest.min() >= _LOWEST_GELU and self.highest.max() >= ACTIVATION_REACH)


Calibration = Mapping[nn.Module, InputStatistics]


def largest_size(values: np.ndarray, axis: int = -1) -> np.ndarray:
    return np.maximum(values.max(axis=axis), -values.min(axis=axis))


def round_rows(values: np.ndarray, span: np.ndarray | float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Whole levels from -127 to 127 along the last axis, and the step between them.

    The levels reach at least as far as `span`.
    """
    steps = np.maximum(np.maximum(largest_size(values), span), 1e-12) / LEVELS
    levels = values / steps[..., None]
    return np.rint(levels, out=levels).astype(np.int8), steps


def round_rows_in_pairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `round_rows`, on steps so wide that no two neighbours add up to more than 128 levels.

    Without VNNI, x86 adds the products of neighbouring weights in 16 bits. These can't overflow there, which
    spares such CPUs an exact product that takes 1.4 times as long.
    """
    sums = values[..., :-1:2] + values[..., 1::2]
    return round_rows(values, largest_size(sums) if sums.size else 0)


def smoothing_factors(input_sizes: np.ndarray, weight_sizes: np.ndarray) -> np.ndarray:
    """What to divide each input channel by, and multiply its weights by, before rounding both.

    A few of BERT's channels are far larger than the rest and would take all the levels. Smoothing them, as
    SmoothQuant does, leaves the product as it is and halves the rounding error.
    """
    share = _SHARE_MOVED_TO_WEIGHTS
    return (input_sizes + 0.01) ** share / (weight_sizes + 1e-6) ** (1 - share)


def fixed_steps(inputs: Sequence[InputStatistics], mean: np.ndarray, weight_sizes: np.ndarray) -> np.ndarray:
    """Each channel's step for rounding a value's distance from `mean`, whatever the token.

    The channel that reaches farthest just fits the levels, and the others have room to spare.
    """
    reach = np.max([(each.highest - mean, mean - each.lowest) for each in inputs], axis=(0, 1)) + 0.01
    steps = reach**_SHARE_OF_A_RANGE_MOVED / (weight_sizes + 1e-6) ** (1 - _SHARE_OF_A_RANGE_MOVED)
    return steps * (reach / steps).max() / LEVELS


@contextmanager
def calibrating(model: nn.Module) -> Iterator[Calibration]:
    """Measure the inputs of the model's dense layers while it runs inside the block."""
    calibration: dict[nn.Module, InputStatistics] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        rows, results = (each.detach().flatten(0, -2).float() for each in (inputs[0], output))
        (lowest, highest), outputs = _range(rows), _range(results)
        sums = np.zeros((2, rows.shape[1]), np.float32)
        own = calibration.get(layer) or InputStatistics(sums[0], sums[1], lowest, highest, outputs)
        calibration[layer] = own = own.reaching(lowest, highest)
        own.output_range = np.sort([*own.output_range, *outputs], axis=0)[[0, -1]]
        own.fourth_powers += rows.square().square().sum(0).cpu().numpy()
        own.total += rows.sum(0).cpu().numpy()
        own.tokens += len(rows)

    hooks = [each.register_forward_hook(watch) for each in model.modules() if isinstance(each, nn.Linear)]
    try:
        yield calibration
    finally:
        for hook in hooks:
            hook.remove()


def _range(rows: Tensor) -> np.ndarray:
    return np.stack([rows.amin(0).cpu().numpy(), rows.amax(0).cpu().numpy()])
