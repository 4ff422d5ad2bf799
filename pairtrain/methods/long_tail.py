"""Methods for long-tailed labels: LFME (learning from multiple experts), and a memory bank."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairtrain.methods.loss_weights import focal_weights

_TEMPERATURE = 2.0
_CATCHING_UP = 0.8
_MOMENTUM = 0.9
_COSINE_SCALE = 10.0
_FOCAL_GAMMA = 2.0


def expert_weight(student_accuracy: float, expert_accuracy: float) -> float:
    """1 until the student has 0.8 of the expert's accuracy, and 0 once it has all of it."""
    behind = 1 - student_accuracy / max(expert_accuracy, 1e-9)
    return min(max(behind / (1 - _CATCHING_UP), 0.0), 1.0)


class Experts(nn.Module):
    """An expert for the common labels and one for the rare, whose logits are distilled into a student."""

    student_accuracies: Tensor
    """On each expert's labels, over the last few batches."""

    def __init__(self, logits: Tensor, targets: Tensor, groups: Sequence[Tensor]) -> None:
        """`logits` has each expert's in its own columns, which its mask in `groups` marks."""
        super().__init__()
        self._logits, self._targets, self._groups = logits, targets, list(groups)
        self._members = [targets[:, columns].any(dim=1) for columns in groups]
        self._accuracies, self._first_weights = [], torch.ones(len(targets), device=targets.device)
        smallest = min(int(rows.sum()) for rows in self._members)
        for rows, columns in zip(self._members, groups, strict=True):
            own, truth = logits[rows][:, columns], targets[rows][:, columns]
            self._accuracies.append(float(_accuracy(own, truth)))
            self._first_weights[rows] = own.softmax(dim=1)[truth] * smallest / rows.sum()
        self.register_buffer("student_accuracies", torch.zeros(len(groups)))

    def row_weights(self, rows: Tensor, done: float) -> Tensor:
        """They rise to 1 as the share of the training that is `done` does."""
        return self._first_weights[rows] * (1 - done) + done

    def forward(self, logits: Tensor, rows: Tensor) -> Tensor:
        """The loss of the student's `logits` for those rows against the experts'."""
        loss = logits.new_zeros(())
        for expert, (members, columns) in enumerate(zip(self._members, self._groups, strict=True)):
            if not (own := members[rows]).any():
                continue
            student, teacher = logits[own][:, columns], self._logits[rows[own]][:, columns]
            accuracy = _accuracy(student, self._targets[rows[own]][:, columns])
            self.student_accuracies[expert] = accuracy.lerp(self.student_accuracies[expert], _MOMENTUM)
            weight = expert_weight(float(self.student_accuracies[expert]), self._accuracies[expert])
            soft = (teacher / _TEMPERATURE).softmax(dim=1)
            loss = loss + weight * functional.cross_entropy(student / _TEMPERATURE, soft, reduction="sum")
        return loss / len(rows)


def _accuracy(logits: Tensor, targets: Tensor) -> Tensor:
    return targets.gather(1, logits.argmax(dim=1, keepdim=True)).float().mean()


class MemoryBank(nn.Module):
    """A running mean vector for each label, which draws that label's texts and repels the others."""

    means: Tensor
    seen: Tensor

    def __init__(self, labels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(labels, width))
        self.register_buffer("seen", torch.zeros(labels, dtype=torch.bool))

    def forward(self, vectors: Tensor, targets: Tensor) -> Tensor:
        """The focal binary loss of the vectors against the bank, which they then update."""
        vectors, loss = vectors.float(), vectors.new_zeros((), dtype=torch.float32)
        if int(self.seen.sum()) > 1:
            # An encoder's vectors all point much the same way, so angles are taken from the bank's centre.
            means = self.means[self.seen]
            centre = means.mean(dim=0)
            cosines = functional.normalize(vectors - centre) @ functional.normalize(means - centre).T
            losses = functional.binary_cross_entropy_with_logits(
                _COSINE_SCALE * cosines.float(), targets[:, self.seen].float(), reduction="none"
            )
            loss = (focal_weights(losses, _FOCAL_GAMMA) * losses).mean()
        self._update(vectors.detach(), targets)
        return loss

    def _update(self, vectors: Tensor, targets: Tensor) -> None:
        present = targets.any(dim=0)
        fresh = (targets[:, present].float().T @ vectors).float() / targets[:, present].sum(dim=0)[:, None]
        self.means[present] = fresh.lerp(self.means[present], _MOMENTUM * self.seen[present, None].float())
        self.seen |= present
