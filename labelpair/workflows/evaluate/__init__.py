"""Measuring a model, and its labels' rules, against true labels."""

from labelpair.workflows.evaluate.evaluation import Evaluation

__all__ = ["Evaluation"]
