"""Choosing the texts to label next."""
