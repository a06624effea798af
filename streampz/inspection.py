"""A figure of one galaxy: its photometry over the best spectrum, the residuals, and its PDFs."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streampz.kernels.buffers import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ANGSTROM_A_MICRON = 1e4
MARGIN = 1.25  # the factor in wavelength that is shown past the outer bands
HEADROOM = 1.2  # above the brightest band; emission lines may run off the top


class Spectrum(NamedTuple):
    wavelength: Array  # Angstrom, as observed
    flux_njy: Array
    centres: Array  # the bands' wavelengths


class BestFit(NamedTuple):
    template: str
    flux_njy: Array  # (n_bands,), with the corrections that training made to the template
    err_njy: Array  # the galaxy's, with the floor that the fit adds
    spectrum: Spectrum | None  # a model of format 1 has none


class Explanation(NamedTuple):
    bands: tuple[str, ...]
    flux_njy: Array
    err_njy: Array  # infinite where not observed
    members: dict[str, Array]
    best: BestFit | None  # a model without filters has no templates


def draw_photometry(explanation: Explanation, fluxes: "Axes", residuals: "Axes") -> None:
    """Bands stand at their wavelengths if those are known, and otherwise in a row."""
    bands, flux, err, _, best = explanation
    spectrum, observed = best and best.spectrum, np.isfinite(err)
    places = spectrum.centres / ANGSTROM_A_MICRON if spectrum else np.arange(len(bands))
    measured = places[observed], flux[observed], err[observed]
    fluxes.errorbar(*measured, fmt="o", color="black", label="measured")
    if best:
        squares: dict[str, Any] = {"color": "C3", "fillstyle": "none", "markersize": 9}
        fluxes.plot(places, best.flux_njy, "s", label=best.template, **squares)
        sigmas = (flux - best.flux_njy) / best.err_njy
        residuals.plot(places[observed], sigmas[observed], "o", color="black")
    bottom, top = fluxes.get_ylim()
    fluxes.set_ylim(min(0, bottom), HEADROOM * top)
    if spectrum:
        microns = spectrum.wavelength / ANGSTROM_A_MICRON
        fluxes.plot(microns, spectrum.flux_njy, color="0.6", linewidth=0.8, zorder=0)
        fluxes.set(xscale="log", xlim=(places.min() / MARGIN, places.max() * MARGIN))
        bands = tuple(f"{band}\n{place:.2f}" for band, place in zip(bands, places, strict=True))
    fluxes.set(ylabel="flux (nJy)")
    fluxes.tick_params(labelbottom=False)
    for text in fluxes.legend().get_texts():
        text.set_parse_math(False)
    residuals.axhspan(-1, 1, color="0.9", zorder=0)
    residuals.set_ylabel("residual (sigma)")
    residuals.set_xlabel("band and wavelength (micron)" if spectrum else "band")
    residuals.set_xticks(places, bands, parse_math=False)
    residuals.minorticks_off()
