"""Pretrained transformers in torch."""
