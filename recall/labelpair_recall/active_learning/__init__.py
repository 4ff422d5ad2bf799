"""Choosing the texts to label next, for `suggest`."""
