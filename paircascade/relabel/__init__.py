"""Changing a trained cascade's labels."""
