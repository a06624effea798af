"""Training: from spectra, a target, both or neither to a model.

Sections, equations and tables cited in this package with no author are those of
Carrasco Kind & Brunner (2014), MNRAS 442, 3380, https://arxiv.org/abs/1403.0044.
"""

from streampz.training.fingerprints import fingerprint
from streampz.training.pipeline import train
from streampz.training.recipe import Recipe

__all__ = ["Recipe", "fingerprint", "train"]
