"""Losses. Logits and targets are flat, and `counts` says how many of them each text has."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_SIMCSE_TEMPERATURE = 0.05


class LossTerms(NamedTuple):
    """A batch's loss, decision by decision, so that a method can weigh each."""

    losses: Tensor
    """−log of the right answer's probability."""
    uniform_losses: Tensor
    """The same if every answer were equally right, which is what label smoothing mixes in."""
    shares: Tensor
    """Of the whole loss. They add up to 1."""
    places: Tensor
    """Of the logit that each is about."""


def binary_terms(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> LossTerms:
    losses, uniform_losses = (
        functional.binary_cross_entropy_with_logits(logits, each, reduction="none")
        for each in (targets.float(), torch.full_like(logits, 0.5))
    )
    places = torch.arange(len(logits), device=logits.device)
    return LossTerms(losses, uniform_losses, torch.full_like(logits, 1 / len(logits)), places)


def softmax_terms(logits: Tensor, targets: Tensor, counts: Sequence[int]) -> LossTerms:
    """Each match competes with its text's mismatches, and not with the text's other matches.

    A text that lacks either kind gets the binary loss.
    """
    texts, start = [], 0
    for own, matches in zip(logits.split(list(counts)), targets.split(list(counts)), strict=True):
        has_both = matches.any() and not matches.all()
        terms = _against_negatives(own, matches) if has_both else binary_terms(own, matches, [len(own)])
        texts.append(terms._replace(shares=terms.shares / len(counts), places=terms.places + start))
        start += len(own)
    return LossTerms(*map(torch.cat, zip(*texts, strict=True)))


def _against_negatives(logits: Tensor, matches: Tensor) -> LossTerms:
    own, negatives = logits[matches], logits[~matches]
    losses = functional.softplus(negatives.logsumexp(dim=0) - own)
    uniform_losses = losses + own - (own + negatives.sum()) / (1 + len(negatives))
    return LossTerms(losses, uniform_losses, torch.full_like(losses, 1 / len(own)), matches.nonzero()[:, 0])


def simcse_loss(first: Tensor, second: Tensor) -> Tensor:
    """Each text's vector must pick the same text's other vector out of the batch."""
    # Half precision is too coarse for cosines near 1.
    with torch.autocast(first.device.type, enabled=False):
        cosines = functional.normalize(first.float()) @ functional.normalize(second.float()).T
        own = torch.arange(len(first), device=first.device)
        return functional.cross_entropy(cosines / _SIMCSE_TEMPERATURE, own)
