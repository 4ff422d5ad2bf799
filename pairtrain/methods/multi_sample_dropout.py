from torch import Tensor
from torch.nn import functional

RATES = (0.1, 0.2, 0.3, 0.4, 0.5)


def dropped_samples(vectors: Tensor) -> list[Tensor]:
    """One head scores them all, and their losses are averaged."""
    return [functional.dropout(vectors, rate) for rate in RATES]
