"""What a model keeps of its training set: enough to see drift, and to compare it fairly with another model."""

from dataclasses import dataclass

import numpy as np

from streampz.lanes import Array
from streampz.photometry import Galaxies, Photometry


@dataclass(frozen=True)
class Reference:
    occupancy: Array  # (CELLS,): each cell's share of the galaxies
    outside_share: float
    mean_p_outlier: float


@dataclass(frozen=True)
class OutOfBag:
    """The training galaxies with the lowest signatures, and their PDFs from the parts that did not learn from them."""

    photometry: Photometry
    z_spec: Array
    pdf: Array  # (n_galaxies, grid.points) float16

    @property
    def galaxies(self) -> Galaxies:
        return Galaxies(np.arange(len(self.z_spec)), self.photometry, self.z_spec)


@dataclass(frozen=True)
class Provenance:
    reference: Reference
    out_of_bag: OutOfBag
    seen: Array  # every training galaxy's signature, sorted


def signatures(photometry: Photometry) -> Array:
    """A 64-bit hash of each galaxy's fluxes, cut to about a part in 2,000 so that a change of unit rarely alters it."""
    hashes = np.zeros(len(photometry), np.uint64)
    for column in np.nan_to_num(photometry.flux_njy).view(np.uint32).T >> 12:
        hashes = (hashes ^ column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
