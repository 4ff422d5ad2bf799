import numpy as np


def class_weights(targets: np.ndarray, *, multi_label: bool) -> np.ndarray:
    """Rows × labels: the largest label's count over the label's own. An absent label weighs 1."""
    counts = targets.sum(axis=0)
    weights = np.where(targets, counts.max() / np.maximum(counts, 1), 1.0)
    return weights if multi_label else weights.max(axis=1, keepdims=True).repeat(len(counts), axis=1)
