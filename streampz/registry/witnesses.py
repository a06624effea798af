"""The galaxies on which the gate compares two models, and what each may fairly say of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streampz import pdf
from streampz.classes import interlopers
from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes, measure, normalised, uniform_ks
from streampz.model import Model
from streampz.model.provenance import signatures
from streampz.photometry import MAGNITUDES_PER_LN, Galaxies, Photometry

MAX_GALAXIES = 20_000


class Witnesses(NamedTuple):
    """Galaxies with redshifts, and the signatures by which a model would know them."""

    source: str
    galaxies: Galaxies
    signatures: np.ndarray

    def outcomes(self, model: Model) -> tuple[Outcomes, np.ndarray]:
        """A model's outcomes, and which of them owe nothing to the galaxy's own redshift.

        Of a training galaxy, only the PDF that the model kept from out of bag is fair. If the
        galaxy is now shown at another depth or zero point, that PDF flatters the model as a new
        one does, and the worse of the two counts.
        """
        galaxies, grid = self.galaxies, model.grid
        z_spec = np.asarray(galaxies.z_spec)
        pdfs, seen = model.predict(galaxies).pdf, model.knows(self.signatures)
        if sample := model.gate_sample():
            _, rows, kept = np.intersect1d(self.signatures, sample.signatures, return_indices=True)
            choices = [sample.pdf[kept].astype(np.float32)]
            as_kept = sample.galaxies(model.bands).photometry[kept]
            if not np.array_equal(signatures(galaxies.photometry[rows]), signatures(as_kept)):
                choices.append(pdfs[rows])
            losses = [np.nansum(pdf.cde_losses(own, grid, z_spec[rows])) for own in choices]
            pdfs[rows] = choices[np.argmax(losses)]
            seen[rows] = False
        fair = ~seen & np.isfinite(pdfs).all(axis=1)
        pdfs, _ = normalised(grid, pdfs)
        return measure(grid, pdfs, z_spec, grid.z[pdfs.argmax(axis=1)], galaxies.weight), fair


def from_gate_samples(current: Model, candidate: Model) -> Iterator[Witnesses]:
    """The current model's come first: a candidate with wrong redshifts would do well on its own.

    But only an adapted candidate's are as its target would show them, so then those come first.
    The candidate's take the current model's redshifts.
    """
    trusted, own = current.gate_sample(), candidate.gate_sample()
    if trusted and own:
        _, rows, same = np.intersect1d(own.signatures, trusted.signatures, return_indices=True)
        own = replace(own, z_spec=own.z_spec.copy())
        own.z_spec[rows] = trusted.z_spec[same]
    samples = [("current model", trusted), ("candidate", own)]
    if "target" in candidate.manifest:
        samples.reverse()
    for whose, sample in samples:
        if sample:
            source = f"the {whose}'s out-of-bag sample"
            yield Witnesses(source, sample.galaxies(current.bands), sample.signatures)


def from_holdout(holdout: Galaxies, candidate: Model) -> Witnesses:
    """A holdout with the spectra's zero points and depth is brought to those of the target."""
    galaxies, manifest = _usable(holdout), candidate.manifest
    given = Witnesses("the held-out catalogue", galaxies, signatures(galaxies.photometry))
    if not (len(galaxies) and manifest["n_train"] and "target" in manifest):
        return given
    shown = given._replace(
        source=f"{given.source}, as the target would show it",
        galaxies=replace(galaxies, photometry=_as_target(galaxies.photometry, manifest)),
    )

    # Noise alone makes any model worse, so they are told apart by the candidate's calibration.
    def miscalibration(witnesses: Witnesses) -> float:
        outcomes, _ = witnesses.outcomes(candidate)
        return uniform_ks(outcomes.pit)

    return min(given, shown, key=miscalibration)


def _usable(holdout: Galaxies) -> Galaxies:
    """Up to MAX_GALAXIES of the galaxies that have a redshift and a weight."""
    count = len(holdout)
    z_spec = np.full(count, np.nan) if holdout.z_spec is None else holdout.z_spec
    usable = (z_spec >= 0) & np.isfinite(z_spec) & ~interlopers(holdout.classes, count)
    usable &= weighted.or_ones(holdout.weight, count) > 0
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:MAX_GALAXIES]
    return replace(holdout, z_spec=z_spec)[np.sort(rows)]


def _as_target(spectra: Photometry, manifest: dict) -> Photometry:
    offsets = np.array([manifest["offsets"].get(band, 0) for band in spectra.bands])
    ratios = np.array([manifest["target"]["error_ratios"][band] for band in spectra.bands]).clip(1)
    noise = np.nan_to_num(spectra.err_njy) * np.sqrt(ratios**2 - 1)
    flux = spectra.flux_njy + noise * np.random.default_rng(0).standard_normal(noise.shape)
    gain = np.exp(-offsets / MAGNITUDES_PER_LN)
    return Photometry(spectra.bands, gain * flux, gain * ratios * spectra.err_njy)
