"""Run every member and combination of a model on galaxies of known redshift."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.evaluation import metrics, paper, verdict, weighted
from streampz.evaluation.breakdown import breakdown, occupied_bins, with_errors
from streampz.evaluation.metrics import Outcomes
from streampz.evaluation.sample import labelled_sample
from streampz.evaluation.screening import screening
from streampz.evaluation.tomography import Tomography, equal_edges
from streampz.flags import Flag
from streampz.kernels.buffers import Array
from streampz.nz import checked_edges
from streampz.photometry import AB_ZERO_POINT_NJY, Galaxies, Photometry

if TYPE_CHECKING:
    from streampz.model import Model

FORMAT_VERSION = 1
MAX_GALAXIES = 1_000_000
BLOCK_VALUES = 2**21  # PDF values held at a time


class Trial(NamedTuple):
    """One method's results for the galaxies that got an estimate."""

    outcomes: Outcomes
    stacked: Array  # the mean PDF
    p_outlier: Array
    z_conf: Array
    cell: Array
    flags: Array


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
        ranks = paper.i_scores(np.array([list(scores["paper"].values()) for scores in methods.values()]))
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
    band = magnitude_band or next(b for b in ("i", "r", model.bands[len(model.bands) // 2]) if b in model.bands)
    if band not in model.bands:
        raise InputError(f"the model has no band {band!r} to bin by; choose from {', '.join(model.bands)}")
    if max_galaxies < 1:
        raise InputError(f"max_galaxies must be 1 or more, not {max_galaxies}")
    edges = None if bins is None else checked_edges(bins)

    sample = labelled_sample([galaxies] if isinstance(galaxies, Galaxies) else galaxies, max_galaxies)
    first = _run(model, sample.galaxies, method, threads)
    estimated = (first.flags & Flag.NO_ESTIMATE) == 0
    if not estimated.any():
        raise InputError(
            f"none of the {len(estimated):,} galaxies got an estimate: "
            f"each needs at least two of the bands {','.join(model.bands)}"
        )
    scored = sample.galaxies[estimated]
    chosen = Trial(first.outcomes.select(estimated), first.stacked, *(column[estimated] for column in first[2:]))
    z_spec, grid = chosen.outcomes.z_spec, model.grid
    counts = {
        "rows": sample.rows,
        "no_redshift": sample.rows - sample.labelled,
        **sample.left_out,
        "no_estimate": len(sample.galaxies) - len(scored),
        "scored": len(scored),
        "off_grid": int(np.sum((z_spec < grid.z_min) | (z_spec > grid.z_max))),
        "outside_training": int(np.count_nonzero(chosen.flags & Flag.OUTSIDE_TRAINING)),
        "seen_in_training": int(model.has_seen(scored).sum()),
    }
    names = dict.fromkeys([*model.members, *model.combinations])
    trials = {name: chosen if name == method else _run(model, scored, name, threads) for name in names}
    edges = edges or equal_edges(chosen.outcomes.z_mode, scored.weight)
    blocks = ((estimates, block.weight) for block, estimates in _predicted(model, scored, method, threads))
    return Evaluation(model, method, scored, counts, band, trials, Tomography.of(blocks, chosen.outcomes, edges))


def _predicted(model: Model, galaxies: Galaxies, method: str, threads: int) -> Iterator[tuple[Galaxies, Estimates]]:
    rows = BLOCK_VALUES // model.grid.points
    for start in range(0, len(galaxies), rows):
        block = galaxies[start : start + rows]
        yield block, model.predict(block, combine=method, threads=threads)


def _run(model: Model, galaxies: Galaxies, method: str, threads: int) -> Trial:
    outcomes, columns, stacked = [], [], np.zeros(model.grid.points)
    for block, found in _predicted(model, galaxies, method, threads):
        outcomes.append(metrics.measure(model.grid, found.pdf, np.asarray(block.z_spec, np.float64), found.z_mode))
        columns.append((found.p_outlier, found.z_conf, found.cell, found.flags))
        estimated = (found.flags & Flag.NO_ESTIMATE) == 0
        stacked += metrics.stack(found.pdf[estimated], weighted.of_rows(block.weight, estimated))
    area = np.trapezoid(stacked, dx=model.grid.step)
    # One copy of the redshifts and weights serves every method.
    z_spec = np.asarray(galaxies.z_spec, np.float64)
    joined = Outcomes.concatenate(outcomes)._replace(z_spec=z_spec, weight=galaxies.weight)
    return Trial(joined, stacked / (area or 1), *map(np.concatenate, zip(*columns, strict=True)))
