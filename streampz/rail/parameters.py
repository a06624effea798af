"""RAIL's shared parameters, in streampz's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from ceci.config import StageConfig, StageParameter
from rail.core import common_params
from rail.utils.path_utils import RAILDIR

from streampz import profiles
from streampz.errors import InputError
from streampz.photometry import AB_ZERO_POINT_NJY, Galaxies

FILTER_FOLDER = Path(RAILDIR, "rail", "examples_data", "estimation_data", "data", "FILTER")
# RAIL's own defaults describe its simulation, DC2, whatever `bands` are set to.
DC2_FILTERS = dict(zip(common_params.lsst_mag_cols, common_params.lsst_filter_list, strict=True))
DC2_LIMITS = common_params.lsst_def_maglims


def shared(*names: str) -> dict[str, StageParameter]:
    return {name: common_params.copy_param(name) for name in names}


def optional(kind: type, meaning: str) -> StageParameter:
    return StageParameter(kind, None, required=False, msg=meaning)


COMMON = {
    **shared("bands", "err_bands", "mag_limits", "nondetect_val", "nonobserved_val"),
    "threads": optional(int, "The threads to use; by default OMP_NUM_THREADS, which ceci sets, or else every core"),
}


def filters(config: StageConfig) -> list[str] | None:
    """Of `filter_list`, the files of those that RAIL carries, and the others as streampz names its own."""
    names = config.filter_list
    if names == common_params.lsst_filter_list:
        known = set(config.bands) <= DC2_FILTERS.keys()
        names = [DC2_FILTERS[column] for column in config.bands] if known else []
    files = {name: FILTER_FOLDER / f"{name}.res" for name in names}
    return [str(files[name]) if files[name].is_file() else name for name in names] or None


def band_names(columns: Sequence[str]) -> list[str]:
    """The words that tell the columns apart: g and r of mag_g_lsst and mag_r_lsst."""
    words = [column.split("_") for column in columns]
    in_all = set.intersection(*map(set, words)) if words else set()
    names = ["_".join(word for word in own if word not in in_all) for own in words]
    return names if all(names) and len(set(names)) == len(names) else list(columns)


@dataclass(frozen=True)
class RailColumns:
    """Where a table has each band, and how it writes a non-detection."""

    profile: profiles.Profile
    limits_njy: dict[str, float]

    @classmethod
    def of(cls, config: StageConfig, model_bands: Sequence[str] = ()) -> Self:
        """The columns go to `model_bands` by name or, if they share no name, in order."""
        if len(config.bands) != len(config.err_bands):
            raise InputError(f"bands has {len(config.bands)} columns, but err_bands has {len(config.err_bands)}")
        bands = _paired(config.bands, model_bands)
        usual = profiles.load("rail")
        unobserved = np.array([config.nonobserved_val, *usual.not_observed], float)
        is_nondetection = np.isclose(unobserved, config.nondetect_val, equal_nan=True)
        keys = {
            "columns": dict(zip(bands, zip(config.bands, config.err_bands, strict=True), strict=True)),
            "unit": usual.unit,
            "not_detected": [config.nondetect_val, *usual.not_detected],
            "not_observed": unobserved[~is_nondetection].tolist(),
        }
        limits = {} if config.mag_limits == DC2_LIMITS else config.mag_limits
        limits_njy = {
            band: 10 ** (0.4 * (AB_ZERO_POINT_NJY - limits[column]))
            for band, column in zip(bands, config.bands, strict=True)
            if column in limits
        }
        return cls(profiles.Profile.from_dict(keys, "of bands and err_bands"), limits_njy)

    @property
    def bands(self) -> list[str]:
        return list(self.profile.columns)

    def with_limits(self, galaxies: Galaxies) -> Galaxies:
        """Give `mag_limits` to the non-detections whose own error is no limit."""
        if not self.limits_njy:
            return galaxies
        photometry = galaxies.photometry
        limits = np.array([self.limits_njy.get(band, np.nan) for band in photometry.bands], np.float32)
        unknown = (photometry.flux_njy == 0) & np.isnan(photometry.err_njy)
        return replace(galaxies, photometry=replace(photometry, err_njy=np.where(unknown, limits, photometry.err_njy)))


def _paired(columns: Sequence[str], model_bands: Sequence[str]) -> Sequence[str]:
    """The band of each column."""
    names = band_names(columns)
    if not model_bands:
        return names
    if set(names) & set(model_bands):
        spellings = {band.lower(): band for band in model_bands if band not in names}
        return [name if name in model_bands else spellings.get(name.lower(), name) for name in names]
    if len(columns) != len(model_bands):
        raise InputError(
            f"the model has the bands {','.join(model_bands)}, but bands is {', '.join(columns)}; "
            "list a column for each, in that order"
        )
    return model_bands
