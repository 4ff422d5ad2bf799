"""Weighing the terms of a loss: by class, by focal loss, or by gradient harmonising (GHM)."""

import numpy as np
import torch
from torch import Tensor, nn

_BINS = 10
_MOMENTUM = 0.75
"""A batch of 16 is too small to show a density by itself."""
_LEAST_ERROR = 1e-6
"""A power below 1 has no slope at 0."""


class GradientHarmoniser(nn.Module):
    """GHM: a term weighs less, the more terms have about its gradient norm, which is 1 − p."""

    counts: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("counts", torch.zeros(_BINS))

    @torch.no_grad()
    def forward(self, losses: Tensor) -> Tensor:
        """The weights, whose mean is 1."""
        bins = ((1 - (-losses).exp()).nan_to_num() * _BINS).long().clamp(0, _BINS - 1)
        self.counts.lerp_(bins.bincount(minlength=_BINS).float(), 1 - _MOMENTUM)
        weights = 1 / self.counts[bins]
        return weights / weights.mean()


def focal_weights(losses: Tensor, gamma: float) -> Tensor:
    """(1 − p)^γ, where each loss is −log p of the right answer."""
    return (1 - (-losses).exp()).clamp(min=_LEAST_ERROR) ** gamma


def class_weights(targets: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """Rows × labels: the largest label's count over the label's own. An absent label weighs 1."""
    counts = targets.sum(axis=0)
    weights = np.where(targets, counts.max() / np.maximum(counts, 1), 1.0)
    return weights if multi_label else weights.max(axis=1, keepdims=True).repeat(len(counts), axis=1)
