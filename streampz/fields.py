"""The fields of a result. Arrays, nulls, files and messages all follow this table."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np


class Field(NamedTuple):
    """In an array, a null is NaN for a `float` or `double`, -1 for an `index`, and masked or None for an `id`."""

    name: str
    kind: Literal["float", "double", "index", "bits", "id", "text", "label", "floats", "doubles"]
    meaning: str
    since: int = 1  # the first version of the Avro schema that has it; never change a released one


ESTIMATED = (
    Field("z_mode", "float", "The peak of the PDF."),
    Field("z_mean", "float", "The mean."),
    Field("z_median", "float", "The median."),
    Field("z_std", "float", "The standard deviation."),
    Field("z_err68_low", "float", "Percentile 16."),
    Field("z_err68_high", "float", "Percentile 84."),
    Field("z_err95_low", "float", "Percentile 2.5."),
    Field("z_err95_high", "float", "Percentile 97.5."),
    Field("z_conf", "float", "The probability near the estimate: zConf."),
    Field("p_outlier", "float", "The probability that |z_mode - z| / (1 + z) > 0.1."),
    Field("p_star", "float", "The probability that it is a star, from its colours.", since=2),
    Field("p_quasar", "float", "The probability that it is a quasar, from its colours.", since=2),
    Field("chi2", "float", "The best template's misfit, over that of a typical galaxy.", since=2),
    Field("cell", "index", "The combination cell."),
    Field("template", "index", "The best-fitting template."),
    Field("flags", "bits", "Bits that qualify the estimate, or say why there is none."),
)
HOST_PREFIXES = ("host", "host2", "host3")  # of the fields of the best candidates
HOST_MAGNITUDE = "host_mag_"  # and a band of the model's
_OF_RUNNERS_UP = (
    Field("id", "id", "The id"),
    Field("probability", "float", "The probability"),
    Field("separation_arcsec", "float", "The separation"),
    Field("ra", "double", "The right ascension"),
    Field("dec", "double", "The declination"),
    Field("z", "float", "The known redshift, or else the median,"),
)
OF_HOSTS = (
    Field("host_id", "id", "The host's id in its catalogue."),
    Field("host_separation_arcsec", "float", "From the alert to the host's centre."),
    Field("host_ddlr", "float", "That separation in directional light radii."),
    Field("host_p_chance", "float", "The chance of an unrelated galaxy this bright and this close."),
    Field("host_probability", "float", "The probability that this galaxy is the host.", since=2),
    Field("host_p_unseen", "float", "The probability that the host is too faint for the catalogue.", since=2),
    Field("host_z_spec", "float", "The host's known redshift.", since=2),
    Field("host_ra", "double", "The host's right ascension, in degrees.", since=2),
    Field("host_dec", "double", "Its declination.", since=2),
    *(Field(HOST_MAGNITUDE + band, "float", f"Its AB magnitude in {band}.", since=2) for band in "ugrizy"),
    Field("host_offset_kpc", "float", "The separation at z_best.", since=2),
    Field("host_layer", "index", "Which of the host indexes has the host, counting from 0.", since=2),
    Field("host_index", "label", "The host indexes' digests, with commas.", since=2),
    *(
        field._replace(name=f"{prefix}_{field.name}", meaning=f"{field.meaning} of candidate {rank}.", since=2)
        for rank, prefix in enumerate(HOST_PREFIXES[1:], 2)
        for field in _OF_RUNNERS_UP
    ),
    Field("z_best", "float", "host_z_spec if it is known, and otherwise z_median.", since=2),
    Field("z_best_source", "label", "spectroscopic or photometric.", since=2),
    Field("distance_modulus", "float", "At z_best, with H0 = 70 km/s/Mpc, a matter density of 0.3, flat.", since=2),
    Field("distance_modulus_low", "float", "Its percentile 16.", since=2),
    Field("distance_modulus_high", "float", "Its percentile 84.", since=2),
    Field("alert_object_id", "id", "The survey's id of the object that the alert is about.", since=2),
    Field("alert_ra", "double", "The alert's right ascension, in degrees.", since=2),
    Field("alert_dec", "double", "Its declination.", since=2),
    Field("alert_band", "label", "Its band.", since=2),
    Field("alert_mag", "float", "Its AB magnitude, if it is brighter than the reference image.", since=2),
    Field("alert_absolute_mag", "float", "alert_mag less distance_modulus.", since=2),
)
FIELDS = (
    Field("id", "id", "The input's id. An unsigned one of 2^63 or more is written in decimal, as a string."),
    *ESTIMATED,
    Field("model", "text", "The model's digest."),
    Field("quantiles", "floats", "Redshifts at the documented levels."),
    Field("pdf", "floats", "The density on the model's grid."),
    Field("grid", "doubles", "With pdf: the lowest redshift, the highest, and the number of points."),
    *OF_HOSTS,
)
KINDS = {field.name: field.kind for field in FIELDS}
SHARED = ("model", "grid")  # a batch has these once, not for each galaxy
OUTLIER_LIMIT = 0.1  # an outlier has |z_mode - z| / (1 + z) over this

DTYPES = {"float": np.float32, "double": np.float64, "index": np.int32, "bits": np.int32}
NULLS = {"float": np.nan, "double": np.nan, "index": -1, "bits": 0}
RECORD = np.dtype([(field.name, DTYPES[field.kind]) for field in ESTIMATED])  # what kernels write into
NULL_RECORD = np.array([tuple(NULLS[field.kind] for field in ESTIMATED)], RECORD)


def kind_of(name: str) -> str:
    """A host's magnitude may be in any band. What else is not in the table was kept from the input."""
    return KINDS.get(name, "float" if name.startswith(HOST_MAGNITUDE) else "kept")


def kept_name(name: str, results: Collection[str]) -> str:
    """A kept column with the name of one of these `results`, such as SDSS's flags, is written as input_flags."""
    return f"input_{name}" if name.lower() in (*results, "pdf", "quantiles", "zmode", "object_id") else name


def null_rows(name: str, column: np.ndarray) -> np.ndarray:
    """Which galaxies have no value in a result column."""
    if np.ma.isMaskedArray(column):
        mask = np.ma.getmaskarray(column)
        return mask if mask.ndim == 1 else mask[:, 0]
    if column.dtype.kind == "f":
        return np.isnan(column if column.ndim == 1 else column[:, 0])
    return column < 0 if KINDS.get(name) == "index" else np.zeros(len(column), bool)
