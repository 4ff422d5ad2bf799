"""Pair sets on disk."""
