from collections.abc import Sequence

from torch import nn


def layer_rates(layers: Sequence[nn.Module], decay: float) -> dict[nn.Module, float]:
    """Each layer's share of the learning rate: 1 at the top, and `decay` times the next one's below it."""
    return {layer: decay**depth for depth, layer in enumerate(reversed(layers))}
