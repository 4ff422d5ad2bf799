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
class Targets:
    """The right answers for a batch, of which each text has as many as `counts` says."""

    values: Tensor
    counts: Sequence[int]
    weights: Tensor | None = None
    """For each target."""
    r_drop_rows: Tensor | None = None
    """A mask of the texts that R-Drop is for. `None` is all."""


class LossOutput(NamedTuple):
    """A batch's loss, with the pooled vectors and the logits that gave it."""

    loss: Tensor
    vectors: Tensor
    logits: Tensor


class Objective(nn.Module):
    """Cross-entropy, with the loss weights and the regularisation that `Methods` turn on."""

    def __init__(self, methods: Methods, *, competing: bool) -> None:
        """`competing` is a softmax over each text's logits. Otherwise each has a sigmoid."""
        super().__init__()
        self._methods, self._competing = methods, competing
        self._harmoniser = GradientHarmoniser() if methods.ghm else None

    def forward(self, forward_pass: ForwardPass, targets: Targets) -> LossOutput:
        methods, states = self._methods, forward_pass.states
        if methods.fgm and not states.requires_grad:
            states = states.detach().requires_grad_()
        first = self._pass(forward_pass, states, targets)
        loss = first.loss
        if methods.r_drop:
            second = self._pass(forward_pass, states, targets)
            divergence = divergences(
                first.logits.flatten(), second.logits.flatten(), targets.counts, competing=self._competing
            )
            divergence = divergence if targets.r_drop_rows is None else divergence * targets.r_drop_rows
            loss = (loss + second.loss) / 2 + methods.r_drop * divergence.mean()
        if methods.fgm:
            loss = loss + self._pass(forward_pass, adversarial(states, first.loss, methods.fgm), targets).loss
        return first._replace(loss=loss)

    def loss_of(self, logits: Tensor, targets: Targets) -> Tensor:
        methods, terms_of = self._methods, softmax_terms if self._competing else binary_terms
        terms = terms_of(logits.flatten(), targets.values.flatten(), targets.counts)
        weights = terms.shares
        if targets.weights is not None:
            weights = weights * targets.weights.flatten()[terms.places]
        if methods.focal:
            weights = weights * focal_weights(terms.losses, methods.focal)
        if self._harmoniser:
            weights = weights * self._harmoniser(terms.losses)
        return (weights * terms.losses.lerp(terms.uniform_losses, methods.smoothing)).sum()

    def _pass(self, forward_pass: ForwardPass, states: Tensor, targets: Targets) -> LossOutput:
        vectors = forward_pass.pool(states)
        samples = dropped_samples(vectors) if self._methods.multi_sample_dropout else [vectors]
        logits = torch.stack([forward_pass.head(sample) for sample in samples])
        loss = torch.stack([self.loss_of(each, targets) for each in logits]).mean()
        return LossOutput(loss, vectors, logits.mean(dim=0))
