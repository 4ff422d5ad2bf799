"""The scorers, a file for each."""
