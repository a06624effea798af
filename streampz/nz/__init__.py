"""Redshift distributions of tomographic bins, with their uncertainties."""

from streampz.nz.footing import Footing
from streampz.nz.stack import Stack
from streampz.nz.sums import Sums, checked_edges

__all__ = ["Footing", "Stack", "Sums", "checked_edges"]
