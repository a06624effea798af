"""An evaluation: every member and combination of a model, scored on galaxies of known redshift."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from streampz.errors import InputError
from streampz.evaluation import metrics, paper, verdict
from streampz.evaluation.breakdown import breakdown, occupied_bins, with_errors
from streampz.evaluation.sample import LabelledSample, labelled_sample
from streampz.evaluation.screening import screening
from streampz.evaluation.tomography import Tomography, equal_edges
from streampz.evaluation.trial import Trial, predicted, run
from streampz.flags import Flag
from streampz.kernels.buffers import Array
from streampz.nz import checked_edges
from streampz.photometry import AB_ZERO_POINT_NJY, Galaxies, Photometry

if TYPE_CHECKING:
    from streampz.model import Model

FORMAT_VERSION = 1
MAX_GALAXIES = 1_000_000


@dataclass(frozen=True)
class Evaluation:
    model: Model
    method: str  # the one looked at closely
    galaxies: Galaxies
    counts: dict[str, int]
    magnitude_band: str
    trials: dict[str, Trial]
    tomography: Tomography

    @property
    def chosen(self) -> Trial:
        return self.trials[self.method]

    @cached_property
    def magnitudes(self) -> Array:
        return magnitudes(self.galaxies.photometry, self.magnitude_band)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure as plain values: what `evaluate --json` prints."""
        methods = {name: self._scores(trial) for name, trial in self.trials.items()}
        table = np.array([list(scores["paper"].values()) for scores in methods.values()])
        ranks = paper.i_scores(table)
        for scores, rank in zip(methods.values(), ranks.tolist(), strict=True):
            scores["i_score"] = rank if len(methods) > 1 else None
        chosen, bins = self.chosen, self.tomography.rows()
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model.digest,
            "method": self.method,
            "members": list(self.model.members),
            "magnitude_band": self.magnitude_band,
            "weighted": self.galaxies.weight is not None,
            "verdict": self._verdict(bins),
            "counts": self.counts,
            "offsets": self.model.offsets(self.galaxies),
            "tomography": bins,
            "methods": methods,
            "outliers": screening(chosen.outcomes.dz, chosen.p_outlier, chosen.z_conf, chosen.outcomes.weight),
        }

    def _verdict(self, tomographic_bins: list[dict[str, Any]]) -> list[dict[str, str]]:
        outcomes = self.chosen.outcomes
        binned = {
            self.magnitude_band: occupied_bins(self.magnitudes),
            "z_mode": occupied_bins(outcomes.z_mode, like=outcomes.z_spec),
        }
        return verdict.worst_first(
            *verdict.on_training(self.counts),
            *verdict.on_calibration(outcomes, binned),
            verdict.on_tomography(tomographic_bins),
            verdict.on_outliers(outcomes, self.chosen.p_outlier),
        )

    def _scores(self, trial: Trial) -> dict[str, Any]:
        outcomes = trial.outcomes
        nz_ks = metrics.stacked_ks(self.model.grid, trial.stacked, outcomes.z_spec, outcomes.weight)
        return with_errors(outcomes) | {
            "nz_ks": nz_ks,
            "paper": paper.paper_scores(outcomes, nz_ks),
            "by_magnitude": breakdown(outcomes, self.magnitudes),
            "by_z_spec": breakdown(outcomes, outcomes.z_spec),
            "by_z_mode": breakdown(outcomes, outcomes.z_mode, like=outcomes.z_spec),
        }


def magnitudes(photometry: Photometry, band: str) -> Array:
    """NaN where the band has no positive flux."""
    flux = photometry.flux_njy[:, photometry.bands.index(band)].astype(np.float64)
    return AB_ZERO_POINT_NJY - 2.5 * np.log10(np.where(flux > 0, flux, np.nan))


def evaluate(
    model: Model,
    galaxies: Galaxies | Iterable[Galaxies],
    *,
    combine: str | None = None,
    magnitude_band: str | None = None,
    bins: Sequence[float] | None = None,
    max_galaxies: int = MAX_GALAXIES,
    threads: int = 1,
) -> Evaluation:
    """Score every member and combination on galaxies in the model's bands or on chunks of them.

    `combine` names the method that is looked at closely. `bins` are the edges of its tomographic bins in z_mode.
    """
    method = combine or model.default_combination
    if method not in model.combinations:
        raise InputError(f"the model has no method {method!r}; choose from {', '.join(model.combinations)}")
    band = magnitude_band or _usual_band(model.bands)
    if band not in model.bands:
        raise InputError(f"the model has no band {band!r} to bin by; choose from {', '.join(model.bands)}")
    if max_galaxies < 1:
        raise InputError(f"max_galaxies must be 1 or more, not {max_galaxies}")
    edges = None if bins is None else checked_edges(bins)

    sample = labelled_sample([galaxies] if isinstance(galaxies, Galaxies) else galaxies, max_galaxies)
    first = run(model, sample.galaxies, method, threads)
    estimated = (first.flags & Flag.NO_ESTIMATE) == 0
    if not estimated.any():
        raise InputError(
            f"none of the {len(estimated):,} galaxies got an estimate: "
            f"each needs at least two of the bands {','.join(model.bands)}"
        )
    scored = sample.galaxies[estimated]
    chosen = first.select(estimated)
    names = dict.fromkeys([*model.members, *model.combinations])
    trials = {name: chosen if name == method else run(model, scored, name, threads) for name in names}
    edges = edges or equal_edges(chosen.outcomes.z_mode, scored.weight)
    blocks = ((estimates, block.weight) for block, estimates in predicted(model, scored, method, threads))
    tomography = Tomography.of(blocks, chosen.outcomes, edges)
    return Evaluation(model, method, scored, _counts(model, sample, scored, chosen), band, trials, tomography)


def _usual_band(bands: tuple[str, ...]) -> str:
    """i, r or the middle one."""
    return next((band for band in ("i", "r") if band in bands), bands[len(bands) // 2])


def _counts(model: Model, sample: LabelledSample, scored: Galaxies, trial: Trial) -> dict[str, int]:
    """What became of each of the catalogue's rows."""
    z_spec = trial.outcomes.z_spec
    return {
        "rows": sample.rows,
        "no_redshift": sample.rows - sample.labelled,
        **sample.left_out,
        "no_estimate": len(sample.galaxies) - len(scored),
        "scored": len(scored),
        "off_grid": int(np.sum((z_spec < model.grid.z_min) | (z_spec > model.grid.z_max))),
        "outside_training": int(np.count_nonzero(trial.flags & Flag.OUTSIDE_TRAINING)),
        "seen_in_training": int(model.has_seen(scored).sum()),
    }
