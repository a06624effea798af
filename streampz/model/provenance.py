"""What a model keeps of its training set, to see drift and to be compared with another."""

from dataclasses import dataclass

import numpy as np

from streampz.kernels.buffers import Array
from streampz.model.locus import Locus
from streampz.nz.footing import USUAL_CLUSTERING
from streampz.photometry import Galaxies, Photometry

DROPPED_BITS = 12  # of a flux's 23, so that a change of unit rarely alters a signature
MULTIPLIER, FOLD = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)  # these mix a hash's bits


@dataclass(frozen=True)
class Reference:
    """The galaxies that a model expects: its target's, or else its training set's."""

    occupancy: Array  # (CELLS,): each cell's share of the galaxies
    outside_share: float
    mean_p_outlier: float
    locus: Locus | None = None
    spectra: Array | None = None  # (CELLS,): how many lie in each cell
    clustering: float = USUAL_CLUSTERING  # how far their walls and voids depart from a smooth N(z)


@dataclass(frozen=True)
class GateSample:
    """The training galaxies with the lowest signatures, and their out-of-bag PDFs.

    Spectra are often proprietary, so this is kept beside a model and never in it.
    """

    flux_njy: Array
    err_njy: Array
    z_spec: Array
    pdf: Array  # (n_galaxies, grid.points) float16
    model: str = ""  # the digest
    weight: Array | None = None
    # Their signatures among the spectra, where the fluxes are as a target would have them.
    seen_as: Array | None = None

    @property
    def signatures(self) -> Array:
        return signatures(self.galaxies(()).photometry) if self.seen_as is None else self.seen_as

    def galaxies(self, bands: tuple[str, ...]) -> Galaxies:
        photometry = Photometry(bands, self.flux_njy, self.err_njy)
        return Galaxies(np.arange(len(self.z_spec)), photometry, self.z_spec, self.weight)


@dataclass(frozen=True)
class Provenance:
    reference: Reference
    seen: Array | None  # every training galaxy's signature
    gate_sample: GateSample | None = None  # only a model of format 1 holds its own


def signatures(photometry: Photometry) -> Array:
    """A 64-bit hash of each galaxy's fluxes, cut to about a part in 2,000."""
    hashes = np.zeros(len(photometry), np.uint64)
    for column in np.nan_to_num(photometry.flux_njy).view(np.uint32).T >> DROPPED_BITS:
        hashes = (hashes ^ column) * MULTIPLIER
        hashes ^= hashes >> FOLD
    return hashes
