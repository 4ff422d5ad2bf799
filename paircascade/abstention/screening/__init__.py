"""Declining rows for their text alone: placeholders, symbols, another script or another field."""
