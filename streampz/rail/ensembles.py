"""Estimates as RAIL's other stages need them: a finite PDF for every row of the input, on the stage's grid."""

import numpy as np
import qp

from streampz.estimates import QP_NAMES, Estimates
from streampz.flags import Flag
from streampz.grid import Grid

NO_REDSHIFT = -99.0  # RAIL's mark for what is absent. A NaN would spoil its point metrics; this is in no bin
POINT_ESTIMATES = {"zmode": "z_mode", "zmean": "z_mean", "zmedian": "z_median"}
MOST_CUT_OFF = 0.01  # a PDF with more than this beyond the stage's grid is flagged


def to_ensemble(estimates: Estimates, grid: Grid) -> qp.Ensemble:
    """RAIL matches rows by position, and one row of NaN or zeros spoils its N(z). So a missing PDF is flat.

    It is written over `estimates.pdf`, since a copy would cost a tenth of the time.
    """
    pdfs, empty = estimates.pdf, np.isnan(estimates.z_mode)
    if not np.array_equal(estimates.grid, grid.z):
        pdfs = pdfs @ grid.resampling(estimates.grid)
        kept = np.trapezoid(pdfs, dx=grid.step)
        estimates = estimates.flagged(np.where(kept < 1 - MOST_CUT_OFF, Flag.GRID_EDGE.value, 0))
        empty = ~(kept > np.finfo(np.float32).tiny)
        pdfs /= np.where(empty, 1, kept)[:, None]
    pdfs[empty] = 1 / (grid.z_max - grid.z_min)
    density = {"xvals": grid.z, "yvals": pdfs, "norm": False, "warn": False}
    return qp.Ensemble(qp.interp, density, _ancillary(estimates))


def _ancillary(estimates: Estimates) -> dict[str, np.ndarray]:
    """RAIL's writer takes only numbers, so ids of text are left out."""
    ids = {QP_NAMES["id"]: estimates.id} if estimates.id.dtype.kind in "iu" else {}
    points = {theirs: estimates.results[ours] for theirs, ours in POINT_ESTIMATES.items()}
    return {**ids, **estimates.results, **points}


def mark_missing(ensemble: qp.Ensemble) -> qp.Ensemble:
    """Give `NO_REDSHIFT` to the galaxies with no estimate, in place of NaN or a flat PDF's point estimates."""
    missing = ensemble.ancil["flags"] & Flag.NO_ESTIMATE.value > 0
    for name in ensemble.ancil.keys() & {*POINT_ESTIMATES, "zbest"}:
        ensemble.ancil[name] = np.where(missing, NO_REDSHIFT, np.ravel(ensemble.ancil[name]))
    return ensemble
