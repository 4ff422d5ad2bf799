"""The cross-encoder in torch, and its export."""
