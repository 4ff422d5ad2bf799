"""Losses. Logits and targets are flat, and `counts` says how many of them each text has."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_SIMCSE_TEMPERATURE = 0.05


class Terms(NamedTuple):
    """A batch's loss, decision by decision, so that a method can weigh each."""

    losses: Tensor
    """−log of the right answer's probability."""
    even_losses: Tensor
    """The same if every answer were equally right, which is what label smoothing mixes in."""
    shares: Tensor
    """Of the whole loss. They add up to 1."""
    places: Tensor
    """Of the logit that each is about."""


def binary_terms(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Terms:
    losses, even_losses = (
        functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
        for truth in (targets.float(), torch.full_like(logits, 0.5))
    )
    places = torch.arange(len(logits), device=logits.device)
    return Terms(losses, even_losses, torch.full_like(logits, 1 / len(logits)), places)


def softmax_terms(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> Terms:
    """Each match competes with its text's mismatches, and not with the text's other matches.

    A text that lacks either kind has no contest, so its candidates are judged one by one.
    """
    texts, start = [], 0
    for own, matches in zip(logits.split(list(counts)), targets.split(list(counts)), strict=True):
        contested = matches.any() and not matches.all()
        terms = _contest(own, matches) if contested else binary_terms(own, matches, [len(own)])
        texts.append(terms._replace(shares=terms.shares / len(counts), places=terms.places + start))
        start += len(own)
    return Terms(*map(torch.cat, zip(*texts, strict=True)))


def _contest(logits: Tensor, matches: Tensor) -> Terms:
    own, rivals = logits[matches], logits[~matches]
    losses = functional.softplus(rivals.logsumexp(dim=0) - own)
    even_losses = losses + own - (own + rivals.sum()) / (1 + len(rivals))
    return Terms(losses, even_losses, torch.full_like(losses, 1 / len(own)), matches.nonzero()[:, 0])


def simcse_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each text's vector must pick the same text's other vector out of the batch."""
    # Half precision is too coarse for cosines near 1.
    with torch.autocast(first.device.type, enabled=False):
        cosines = functional.normalize(first.float()) @ functional.normalize(second.float()).T
        own = torch.arange(len(first), device=first.device)
        return functional.cross_entropy(cosines / _SIMCSE_TEMPERATURE, own)
