"""The `ztf` recipe on the hosts of real transients, with its missed light fitted on the other half of them."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

import streampz
from benchmarks import common
from benchmarks.common import Row, Survey, Table, row, take
from streampz.photometry import MAGNITUDES_PER_LN
from streampz.training import Recipe
from streampz.training.simulation.hosts import Hosts

RECIPE = Recipe.build("ztf")
BANDS = tuple("griz")
ASSUMED_ERROR_MAG = 0.1  # as in the alert format
FITTED = ("missed_ratio", "luminosity_power", "distance_power")


def fit_missed_light(hosts: Table) -> Hosts:
    """From the differences between PSF and Kron magnitudes."""
    kron, psf = (np.mean([hosts[band + kind] for band in BANDS], axis=0) for kind in ("", "_psf"))

    def described(values: np.ndarray) -> Hosts:
        return RECIPE.hosts.model_copy(update=dict(zip(FITTED, values.round(8).tolist(), strict=True)))

    def missed(values: np.ndarray) -> np.ndarray:
        return described(values).missed_mag(kron, hosts["z_spec"])

    best = least_squares(lambda values: missed(values) - (psf - kron), [3, 0.3, 1], loss="soft_l1", diff_step=1e-4).x
    found, expected = (np.expm1(own / MAGNITUDES_PER_LN).clip(0.05) for own in (psf - kron, missed(best)))
    low, high = np.percentile(np.log(found / expected), [16, 84])
    return described(best).model_copy(update={"missed_scatter": float(high - low) / 2})


def estimates(hosts: Table, description: Hosts) -> streampz.Estimates:
    recipe = common.CACHE / f"ztf-{common.digest(repr(description))}.toml"
    recipe.parent.mkdir(parents=True, exist_ok=True)
    recipe.write_text("[hosts]\n" + "".join(f"{key} = {value}\n" for key, value in description))
    model = streampz.load(common.model("ztf", Survey(BANDS, RECIPE.grid, RECIPE.filters), {}, recipe=recipe))
    errors = {f"{band}_err": np.full(len(hosts["id"]), ASSUMED_ERROR_MAG) for band in BANDS}
    return model.predict({band: hosts[f"{band}_psf"] for band in BANDS} | errors)


def rows() -> Iterator[Row]:
    hosts = common.table("ztf_hosts", "all")
    z, is_odd = hosts["z_spec"], np.arange(len(hosts["id"])) % 2 == 1
    z_mode, pit = np.empty((2, len(z)))
    for half in is_odd, ~is_odd:
        found = estimates(take(hosts, half), fit_missed_light(take(hosts, ~half)))
        z_mode[half], pit[half] = found.z_mode, found.cdf(z[half])
    yield row("ztf_hosts: median bias", np.median(z_mode - z), at_least=-0.01, at_most=0.01)
    yield row("ztf_hosts: median |dz| / (1 + z)", np.median(abs(z_mode - z) / (1 + z)), at_most=0.018)
    yield row("the same for always answering their median", np.median(abs(np.median(z) - z) / (1 + z)))
    yield row("ztf_hosts: in the 68% interval", np.mean(abs(pit - 0.5) < 0.34), at_least=0.60, at_most=0.78)
    yield row("ztf_hosts: in the 95% interval", np.mean(abs(pit - 0.5) < 0.475))
    for name, value in fit_missed_light(hosts):
        yield row(f"ztf_hosts: {name} of them all", value)
