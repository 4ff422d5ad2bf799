from torch import Tensor

_LEAST_MISS = 1e-6
"""A power below 1 has no slope at 0."""


def focal_weights(losses: Tensor, gamma: float) -> Tensor:
    """(1 − p)^γ, where each loss is −log p of the right answer."""
    return (1 - (-losses).exp()).clamp(min=_LEAST_MISS) ** gamma
