"""Predictions and other results as files."""
