"""Whole jobs, shared by the Python functions and the command line."""
