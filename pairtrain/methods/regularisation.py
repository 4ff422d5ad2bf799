"""R-Drop, FGM, mixup, multi-sample dropout and layer-wise learning rates."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_DROPOUT_RATES = (0.1, 0.2, 0.3, 0.4, 0.5)


def divergences(first: Tensor, second: Tensor, counts: Sequence[int], *, competing: bool) -> Tensor:
    """For each text, the mean of the two KL divergences between its logits in two dropout passes."""
    found = []
    for one, other in zip(first.split(list(counts)), second.split(list(counts)), strict=True):
        # The two divergences add up to Σ (p − q)(log p − log q), where the normalisers cancel.
        if competing:
            found.append(((one.softmax(0) - other.softmax(0)) * (one - other)).sum())
        else:
            found.append(((one.sigmoid() - other.sigmoid()) * (one - other)).mean())
    return torch.stack(found) / 2


def adversarial(states: Tensor, loss: Tensor, size: float) -> Tensor:
    """FGM: the states, moved by `size` in the direction in which the loss grows fastest."""
    (gradient,) = torch.autograd.grad(loss, states, retain_graph=True)
    return states + size * gradient / gradient.norm().clamp(min=1e-12)


def mixed(vectors: Tensor, alpha: float) -> tuple[Tensor, Tensor, float]:
    """λ of each vector and 1 − λ of a partner's, with λ from Beta(α, α). Also the partners, and λ."""
    share = float(torch.distributions.Beta(alpha, alpha).sample())
    partners = torch.randperm(len(vectors)).to(vectors.device)
    return share * vectors + (1 - share) * vectors[partners], partners, share


def dropped_samples(vectors: Tensor) -> list[Tensor]:
    """One head scores them all, and their losses are averaged."""
    return [functional.dropout(vectors, rate) for rate in _DROPOUT_RATES]


def layer_rates(layers: Sequence[nn.Module], decay: float) -> dict[nn.Module, float]:
    """Each layer's share of the learning rate: 1 at the top, and `decay` times the next one's below it."""
    return {layer: decay**depth for depth, layer in enumerate(reversed(layers))}
