import torch
from torch import Tensor


def mixed(vectors: Tensor, alpha: float) -> tuple[Tensor, Tensor, float]:
    """λ of each vector and 1 − λ of a partner's, with λ from Beta(α, α). Also the partners, and λ."""
    share = float(torch.distributions.Beta(alpha, alpha).sample())
    partners = torch.randperm(len(vectors)).to(vectors.device)
    return share * vectors + (1 - share) * vectors[partners], partners, share
