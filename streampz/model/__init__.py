"""A trained model, and the path that a galaxy takes through it.

Sections and equations cited in this package are those of Carrasco Kind & Brunner (2014), MNRAS 442,
3380, https://arxiv.org/abs/1403.0044.
"""

from streampz.model.model import Model

__all__ = ["Model"]
