import torch
from torch import Tensor


def adversarial(states: Tensor, loss: Tensor, size: float) -> Tensor:
    """FGM: the states, moved by `size` in the direction in which the loss grows fastest."""
    (slope,) = torch.autograd.grad(loss, states, retain_graph=True)
    return states + size * slope / slope.norm().clamp(min=1e-12)
