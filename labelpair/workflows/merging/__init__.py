"""Joining what a user says now with what they said before: in earlier files, or to an earlier model."""
