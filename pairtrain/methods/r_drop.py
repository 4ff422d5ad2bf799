from collections.abc import Sequence

import torch
from torch import Tensor


def divergences(first: Tensor, second: Tensor, counts: Sequence[int], *, competing: bool) -> Tensor:
    """For each text, the mean of the two KL divergences between its logits in two dropout passes."""
    found = []
    for one, other in zip(first.split(list(counts)), second.split(list(counts)), strict=True):
        # The two divergences add up to Σ (p − q)(log p − log q), where the normalisers cancel.
        if competing:
            found.append(((one.softmax(0) - other.softmax(0)) * (one - other)).sum())
        else:
            found.append(((one.sigmoid() - other.sigmoid()) * (one - other)).mean())
    return torch.stack(found) / 2
