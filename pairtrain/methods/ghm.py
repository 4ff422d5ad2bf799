import torch
from torch import Tensor, nn

_BINS = 10
_MOMENTUM = 0.75
"""A batch of 16 is too small to show a density by itself."""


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
