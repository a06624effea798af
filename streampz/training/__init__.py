"""Training: from a spectroscopic catalogue and a recipe to a model."""

from streampz.training.pipeline import fingerprint, train
from streampz.training.recipe import Recipe

__all__ = ["Recipe", "fingerprint", "train"]
