"""Outside the training set, PDFs are narrow and wrong. There they widen, and lean on one member."""

from dataclasses import dataclass

import numpy as np

from streampz.grid import Nodes
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import gil_kernel
from streampz.kernels.lanes import WIDTH, fma, load, store
from streampz.model.sharpening import raise_to


@dataclass(frozen=True)
class Fallback:
    member: int  # the guide's place among the members: the network's, or in format 1 the templates'
    odds: float  # of its PDF to the combined one at an extrapolation of 1; they grow as the square
    widening: float  # a PDF is raised to the power 1 / (1 + widening * extrapolation)

    def apply(self, pdfs: Array, members: Array, extrapolation: Array, nodes: Nodes) -> None:
        _fall_back(pdfs, members[self.member], extrapolation, self.odds, self.widening, nodes)


@gil_kernel
def _fall_back(
    pdfs: Array,
    guide: Array,
    extrapolation: Array,
    odds: float,
    widening: float,
    nodes: Nodes,
) -> None:
    """In place, widen the `pdfs` of galaxies outside, and mix in the `guide` member's.

    Both are (n_galaxies, grid.width).
    """
    for i in range(len(pdfs)):
        if extrapolation[i] > 0:
            kept = np.float32(1 / (1 + odds * extrapolation[i] ** 2))
            scale = kept / raise_to(pdfs, i, 1 / (1 + widening * extrapolation[i]), nodes.inside, nodes)
            for j in range(0, pdfs.shape[1], WIDTH):
                store(pdfs, (i, j), fma(load(pdfs, (i, j)), scale, load(guide, (i, j)) * (1 - kept)))
