"""Labelling files as a job that can be resumed."""
