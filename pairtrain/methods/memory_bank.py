import torch
from torch import Tensor, nn
from torch.nn import functional

from pairtrain.methods.loss_weights import focal_weights

_MOMENTUM = 0.9
_SHARPNESS = 10.0
_GAMMA = 2.0


class MemoryBank(nn.Module):
    """A running mean vector for each label, which draws that label's texts and repels the others."""

    means: Tensor
    seen: Tensor

    def __init__(self, labels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(labels, width))
        self.register_buffer("seen", torch.zeros(labels, dtype=torch.bool))

    def forward(self, vectors: Tensor, targets: Tensor) -> Tensor:
        """The focal binary loss of the vectors against the bank, which then takes them in."""
        vectors, loss = vectors.float(), vectors.new_zeros((), dtype=torch.float32)
        if int(self.seen.sum()) > 1:
            # An encoder's vectors all point much the same way, so angles are taken from the bank's centre.
            means = self.means[self.seen]
            centre = means.mean(dim=0)
            cosines = functional.normalize(vectors - centre) @ functional.normalize(means - centre).T
            losses = functional.binary_cross_entropy_with_logits(
                _SHARPNESS * cosines.float(), targets[:, self.seen].float(), reduction="none"
            )
            loss = (focal_weights(losses, _GAMMA) * losses).mean()
        self._take_in(vectors.detach(), targets)
        return loss

    def _take_in(self, vectors: Tensor, targets: Tensor) -> None:
        met = targets.any(dim=0)
        fresh = (targets[:, met].float().T @ vectors).float() / targets[:, met].sum(dim=0)[:, None]
        self.means[met] = fresh.lerp(self.means[met], _MOMENTUM * self.seen[met, None].float())
        self.seen |= met
