"""The training set beside the catalogue, in magnitude and colour."""

from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter

from streampz.evaluation import weighted
from streampz.evaluation.evaluator import magnitudes
from streampz.evaluation.figures import ACCENT, GREY, SLATE
from streampz.kernels.buffers import Array
from streampz.photometry import Galaxies

MOST_DOTS = 3000  # as many as a gate sample has
SHOWN_PERCENTILES = (0.5, 99.5)
HISTOGRAM_BINS = 40
SMOOTHING = 1.5  # in those bins
CONTOURS = np.array([0.95, 0.68])  # the shares of the training set that they hold


class ColourMagnitude(NamedTuple):
    name: str
    magnitude: Array
    colour: Array
    weight: Array

    @classmethod
    def of(cls, name: str, galaxies: Galaxies, band: str) -> Self:
        """The galaxies with a positive flux in `band` and in those of its colour."""
        bluer, redder = colour_bands(galaxies.photometry.bands, band)
        magnitude = magnitudes(galaxies.photometry, band)
        colour = magnitudes(galaxies.photometry, bluer) - magnitudes(galaxies.photometry, redder)
        known = np.isfinite(magnitude + colour)
        return cls(name, magnitude[known], colour[known], weighted.or_ones(galaxies.weight, len(known))[known])


def colour_bands(bands: tuple[str, ...], band: str) -> tuple[str, str]:
    """The band's two neighbours, or at either end the band and its one neighbour."""
    index = bands.index(band)
    return bands[max(index - 1, 0)], bands[min(index + 1, len(bands) - 1)]


def sentence(catalogue: ColourMagnitude, spectra: ColourMagnitude, band: str, colour: str) -> str:
    def medians(quantity: str) -> str:
        ours, theirs = (weighted.median(getattr(one, quantity), one.weight) for one in (catalogue, spectra))
        return f"{ours:.2f} in the catalogue and {theirs:.2f} in the training set"

    depth = np.percentile(spectra.magnitude, 95)
    fainter = weighted.mean(catalogue.magnitude > depth, catalogue.weight)
    return (
        f"The median {band} is {medians('magnitude')}. The median {colour} is {medians('colour')}. "
        f"Of the catalogue, {fainter:.0%} is fainter than {band} = {depth:.1f}, against 5% of the training set."
    )


def histograms(axes: Axes, catalogue: ColourMagnitude, spectra: ColourMagnitude, quantity: str, label: str) -> None:
    limits = _limits(getattr(catalogue, quantity), getattr(spectra, quantity))
    axes.stairs(*_density(catalogue, quantity, limits), label=catalogue.name, color=GREY, fill=True)
    axes.stairs(*_density(spectra, quantity, limits), label=spectra.name, color=ACCENT, linewidth=1.6)
    axes.set(xlabel=label, ylabel="density", ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.legend(ncols=2, loc="upper center")


def colour_magnitude(axes: Axes, catalogue: ColourMagnitude, spectra: ColourMagnitude, labels: tuple[str, str]) -> None:
    """The training set is drawn as contours, so that the page gives away no single galaxy of it."""
    limits = _limits(catalogue.magnitude, spectra.magnitude), _limits(catalogue.colour, spectra.colour)
    shown = slice(None, None, len(catalogue.magnitude) // MOST_DOTS + 1)
    axes.scatter(catalogue.magnitude[shown], catalogue.colour[shown], 3, SLATE, linewidths=0, rasterized=True)
    density, x, y = np.histogram2d(spectra.magnitude, spectra.colour, HISTOGRAM_BINS, limits)
    density = gaussian_filter(density, SMOOTHING)
    levels = np.unique(weighted.quantiles(density.ravel(), 1 - CONTOURS, density.ravel()))
    axes.contour((x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2, density.T, levels, colors=ACCENT)
    axes.set(xlim=limits[0], ylim=limits[1], xlabel=labels[0], ylabel=labels[1])


def _density(galaxies: ColourMagnitude, quantity: str, limits: tuple[float, float]) -> tuple[Array, Array]:
    return weighted.density(getattr(galaxies, quantity), galaxies.weight, HISTOGRAM_BINS, limits)


def _limits(*samples: Array) -> tuple[float, float]:
    ends = np.array([np.percentile(sample, SHOWN_PERCENTILES) for sample in samples])
    return ends.min() - 0.1, ends.max() + 0.1
