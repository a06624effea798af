"""The catalogues that the population is fitted to, and how far each can be trusted."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from streampz import profiles
from streampz.training.curves import Curve
from streampz.training.simulation.tuning import Known
from streampz.training.sources import load_filters
from streampz.training.survey import unknown_survey

DATA = Path(os.environ["STREAMPZ_TEST_DATA"])
MOST = 6000  # galaxies from one catalogue
NEAREST = 0.01  # the redshift below which only stars are taken
LEAST_ERROR = 1e-3  # as a share of the flux
MEGACAM = "ugriz", "{}_megacam.res"
SDSS = "ugriz", "sdss2010-{}"


class Origin(NamedTuple):
    """Where some objects come from, and what they can tell."""

    survey: str  # catalogues of one survey are left out together
    file: str
    bands: tuple[str, ...] | str
    curves: str  # the filters' names, with {} for the band
    selected_in: str = "i"
    farthest: float = 7.0
    fair_types: bool = True  # whether it took galaxies of every colour, at any z and magnitude
    # The magnitude and the redshift within which it took every redshift too.
    complete: tuple[float, float] = (0, 0)
    weight: float = 1.0


HDFN = tuple(f"f{number}w" for number in (300, 450, 606, 814)) + tuple(f"irim{band}" for band in "jhk")
GALAXIES = (
    Origin("cosmos", "cosmos/all.parquet", "ugrizy", "cosmos_{}.dat", complete=(22.4, 1.3), weight=1.5),
    Origin("deep2", "deep2/train.parquet", *MEGACAM, complete=(23.3, 1.35)),
    Origin("deep2", "deep2/grism_3dhst.parquet", *MEGACAM),
    Origin("vvds", "vvds/all.parquet", *MEGACAM, complete=(24.0, 1.3)),
    Origin("des_hosts", "des_hosts/all.parquet", "griz", "decamDR1-{}", farthest=1.1, fair_types=False, weight=0.5),
    Origin("sdss_mgs", "sdss_mgs/train.parquet", *SDSS, selected_in="r", complete=(17.6, 0.4)),
    Origin("sdss_lrg", "sdss_lrg/train.parquet", *SDSS, selected_in="r", fair_types=False, weight=0.5),
    Origin("hdfn", "hdfn/hdfn_fs99_eazy.cat", HDFN, "hdfn_{}.txt", selected_in="f814w", weight=3),
)
QUASARS = (Origin("sdss_classes", "sdss_classes/quasars.parquet", *SDSS),)
STARS = (Origin("sdss_classes", "sdss_classes/mixed.parquet", *SDSS),)


def filters(origin: Origin) -> list[Curve]:
    names = [origin.curves.format(band) for band in origin.bands]
    return load_filters([str(DATA / "filters" / name) if "." in name else name for name in names])


def read(origin: Origin) -> Known:
    """A catalogue's objects with redshifts.

    Of the stars and quasars only even rows are taken: the rest test them.
    """
    path, options = DATA / "catalogs" / origin.file, {}
    if origin.survey == "hdfn":
        table, options = Table.read(path, format="ascii.commented_header"), {"zero_point": 25}
    else:
        table = Table.read(path)[:: 2 if origin.survey == "sdss_classes" else 1]
    if origin in STARS:
        table, options = table[table["class"] == "STAR"], {"error_columns": "none"}
        table["z_spec"] = 0.0
    objects = profiles.extract(table, tuple(origin.bands), **options)
    inputs = unknown_survey(len(origin.bands)).inputs(*objects.photometry.arrays())
    z, nearest = objects.z_spec, 0 if origin in STARS else NEAREST
    detected = inputs.flux_njy[:, origin.bands.index(origin.selected_in)] > 0
    usable = detected & (z >= nearest) & (z < origin.farthest)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:MOST]
    err = np.maximum(inputs.err_njy, LEAST_ERROR * np.abs(inputs.flux_njy))
    return Known(inputs.flux_njy[rows], err[rows], z[rows], np.full(len(rows), origin.weight))
