"""Losses over each text's candidates. Logits and targets are flat; `counts` says how many each text has."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def binary_loss(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets.float())


def softmax_loss(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Tensor:
    """Each match competes with its text's mismatches, and not with the text's other matches."""
    losses = []
    for own, matches in zip(logits.split(list(counts)), targets.split(list(counts)), strict=True):
        rivals = own.masked_fill(matches, -1e9).logsumexp(dim=0)
        losses.append(functional.softplus(rivals - own[matches]).sum() / matches.sum().clamp(min=1))
    return torch.stack(losses).mean()


LOSSES = {"binary": binary_loss, "softmax": softmax_loss}
