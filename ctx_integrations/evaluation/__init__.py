"""Measure, on your own questions, how much of the evidence each budget keeps. No model is needed."""

from .api import evaluate
from .cases import Case, read_cases
from .results import Evaluation
from .sample import sample_cases

__all__ = ["Case", "Evaluation", "evaluate", "read_cases", "sample_cases"]
