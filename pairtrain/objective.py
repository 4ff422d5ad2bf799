"""The loss of a batch, with the methods that the settings choose. The reranker and classifiers share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from paircore.settings.methods import Methods
from pairtrain.losses import binary_terms, softmax_terms
from pairtrain.methods.loss_weights import GradientHarmoniser, focal_weights
from pairtrain.methods.regularisation import adversarial, divergences, dropped_samples


@dataclass(frozen=True)
class ForwardPass:
    """A batch on its way through a model, which can be sent through again."""

    states: Tensor
    """As they enter the part that learns."""
    pool: Callable[[Tensor], Tensor]
    """From states to the vectors that the head scores."""
    head: Callable[[Tensor], Tensor]

    def logits(self) -> Tensor:
        return self.head(self.pool(self.states))


@dataclass(frozen=True)
class Truth:
    targets: Tensor
    counts: Sequence[int]
    weights: Tensor | None = None
    """For each target."""
    steadied: Tensor | None = None
    """A mask of the texts that R-Drop is for. `None` is all."""


class Outcome(NamedTuple):
    loss: Tensor
    vectors: Tensor
    logits: Tensor


class Objective(nn.Module):
    def __init__(self, methods: Methods, *, competing: bool) -> None:
        """`competing` is a softmax over each text's logits. Otherwise each is judged by itself."""
        super().__init__()
        self._methods, self._competing = methods, competing
        self._harmoniser = GradientHarmoniser() if methods.ghm else None

    def forward(self, forward_pass: ForwardPass, truth: Truth) -> Outcome:
        methods, states = self._methods, forward_pass.states
        if methods.fgm and not states.requires_grad:
            states = states.detach().requires_grad_()
        first = self._pass(forward_pass, states, truth)
        loss = first.loss
        if methods.r_drop:
            second = self._pass(forward_pass, states, truth)
            apart = divergences(
                first.logits.flatten(), second.logits.flatten(), truth.counts, competing=self._competing
            )
            apart = apart if truth.steadied is None else apart * truth.steadied
            loss = (loss + second.loss) / 2 + methods.r_drop * apart.mean()
        if methods.fgm:
            loss = loss + self._pass(forward_pass, adversarial(states, first.loss, methods.fgm), truth).loss
        return first._replace(loss=loss)

    def loss_of(self, logits: Tensor, truth: Truth) -> Tensor:
        methods, terms_of = self._methods, softmax_terms if self._competing else binary_terms
        terms = terms_of(logits.flatten(), truth.targets.flatten(), truth.counts)
        weights = terms.shares
        if truth.weights is not None:
            weights = weights * truth.weights.flatten()[terms.places]
        if methods.focal:
            weights = weights * focal_weights(terms.losses, methods.focal)
        if self._harmoniser:
            weights = weights * self._harmoniser(terms.losses)
        return (weights * terms.losses.lerp(terms.even_losses, methods.smoothing)).sum()

    def _pass(self, forward_pass: ForwardPass, states: Tensor, truth: Truth) -> Outcome:
        vectors = forward_pass.pool(states)
        samples = dropped_samples(vectors) if self._methods.multi_sample_dropout else [vectors]
        logits = torch.stack([forward_pass.head(sample) for sample in samples])
        loss = torch.stack([self.loss_of(each, truth) for each in logits]).mean()
        return Outcome(loss, vectors, logits.mean(dim=0))
