"""Recall: scorers that rate every label in one pass, their fusion, and the choice of candidates."""
