"""Losses over each text's candidates. Logits and targets are flat; `counts` says how many each text has."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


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


LOSSES = {"binary": binary_loss, "softmax": softmax_loss}
