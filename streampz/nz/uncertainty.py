"""Ways in which the true N(z) may differ from a stack. docs/nz.md explains each term."""

from typing import NamedTuple, Self

import numpy as np

from streampz.grid import trapezoid_weights
from streampz.kernels.buffers import Array
from streampz.nz.footing import STRUCTURE_WIDTH
from streampz.nz.sums import OUTSIDE_WIDTH, OWN_VARIANCE, VARIANCE, WEIGHT, WIDTH, Sums

# How far a slice's mean may be off, as a share of its PDFs' width. These were chosen on the transfer catalogues.
CALIBRATION, ADAPTED_CALIBRATION, UNCOVERED = 0.2, 0.1, 0.38
COHERENCE = 0.15  # in log(1 + z): slices this near are wrong in the same way
TINY = 1e-300


class Draws(NamedTuple):
    """For each draw, the spectra's walls and voids, and how far each of three other causes moves each slice."""

    structure: Array  # (n_draws, grid points): the true density over the one that the model learnt
    shifts: dict[str, Array]  # (n_draws, n_slices)

    @classmethod
    def of(cls, sums: Sums, count: int, rng: np.random.Generator) -> Self:
        footing, log_z = sums.footing, np.log1p(sums.grid)
        totals = sums.moments.sum(2)
        weight, places = totals[WEIGHT] + TINY, np.log1p(means(sums.pdfs, sums.grid))
        variance = totals[OWN_VARIANCE]  # of the galaxies' own redshifts about their PDFs
        if footing.spectra is None:
            uncovered = totals[WIDTH]
        else:
            uncovered = totals[OUTSIDE_WIDTH]
            variance = variance + sums.moments[VARIANCE] @ (sums.moments[WEIGHT].sum(0) / (footing.spectra + 1))
        calibration = ADAPTED_CALIBRATION if footing.is_adapted else CALIBRATION
        shifts = {
            "finite": np.sqrt(variance) / weight * rng.standard_normal((count, len(weight))),
            "calibration": calibration * totals[WIDTH] / weight * _waves(places, COHERENCE, count, rng),
            "uncovered": UNCOVERED * uncovered / weight * _waves(places, COHERENCE, count, rng),
        }
        return cls(np.exp(footing.clustering * _waves(log_z, STRUCTURE_WIDTH / 2, count, rng)), shifts)

    def mean_shifts(self, sums: Sums) -> dict[str, Array]:
        """How far each of the four causes moves each slice's mean redshift, (n_draws, n_slices)."""
        masses = sums.pdfs * trapezoid_weights(sums.grid)
        tilted = (self.structure * sums.grid) @ masses.T / (self.structure @ masses.T + TINY)
        return self.shifts | {"field": tilted - means(sums.pdfs, sums.grid)}

    def slices(self, sums: Sums, draw: int) -> Array:
        """One draw's N(z) of each slice. A shift stretches it, so that no galaxy falls below redshift 0."""
        grid, tilted = sums.grid, sums.pdfs * self.structure[draw]
        shift = sum(own[draw] for own in self.shifts.values())
        stretches = (1 + shift / (means(tilted, grid) + TINY)).clip(0.1, 10)
        drawn = np.array([np.interp(grid / by, grid, own, 0, 0) for by, own in zip(stretches, tilted, strict=True)])
        widths = trapezoid_weights(grid)
        return drawn * (sums.pdfs @ widths / (drawn @ widths + TINY))[:, None]


def means(densities: Array, grid: Array) -> Array:
    """The mean redshift of each row, or 0 if it is empty."""
    widths = trapezoid_weights(grid)
    return densities @ (grid * widths) / (densities @ widths + TINY)


def _waves(places: Array, length: float, count: int, rng: np.random.Generator) -> Array:
    """Smooth random functions of unit variance, (count, n_places), correlated over about this length."""
    knots = np.arange(places.min() - 2 * length, places.max() + 3 * length, length / 2)
    bumps = np.exp(-(((places - knots[:, None]) / length) ** 2))
    return rng.standard_normal((count, len(knots))) @ (bumps / np.linalg.norm(bumps, axis=0))
