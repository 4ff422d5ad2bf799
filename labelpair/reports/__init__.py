"""Summing up a file, a model or a run, and showing that as one HTML page."""
