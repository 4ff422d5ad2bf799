"""Measurements of accuracy, speed and memory. See README.md, and docs/results.md for the figures."""
