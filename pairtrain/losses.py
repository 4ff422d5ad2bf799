"""Losses. Over candidates, logits and targets are flat, and `counts` says how many each text has."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_SIMCSE_TEMPERATURE = 0.05


def binary_loss(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets.float())


def softmax_loss(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Tensor:
    """Each match competes with its text's mismatches, and not with the text's other matches.

    A text that lacks either kind has no contest, so its candidates are judged one by one.
    """
    losses = []
    for own, matches in zip(logits.split(list(counts)), targets.split(list(counts)), strict=True):
        if matches.any() and not matches.all():
            losses.append(functional.softplus(own[~matches].logsumexp(dim=0) - own[matches]).mean())
        else:
            losses.append(binary_loss(own, matches, [len(own)]))
    return torch.stack(losses).mean()


def simcse_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each text's vector must pick the same text's other vector out of the batch."""
    # Half precision is too coarse for cosines near 1.
    with torch.autocast(first.device.type, enabled=False):
        cosines = functional.normalize(first.float()) @ functional.normalize(second.float()).T
        own = torch.arange(len(first), device=first.device)
        return functional.cross_entropy(cosines / _SIMCSE_TEMPERATURE, own)


LOSSES = {"binary": binary_loss, "softmax": softmax_loss}
