"""Changing a model's labels."""
