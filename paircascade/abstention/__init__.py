"""Declining answers, so that the others reach a precision."""
