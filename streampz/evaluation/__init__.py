"""How good a model's PDFs are, measured against spectroscopic redshifts."""

from streampz.evaluation.evaluator import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
