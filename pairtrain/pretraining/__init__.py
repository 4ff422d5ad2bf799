"""Domain-adaptive pre-training."""
