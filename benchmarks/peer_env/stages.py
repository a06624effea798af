"""RAIL's estimators, at their defaults but for the survey's bands, depths and grid."""

import importlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

STAGES = {
    "FlexZBoost": "flexzboost.FlexZBoost",
    "GPz": "gpz.GPz",
    "kNN": "k_nearneigh.KNearNeigh",
    "TPZ": "tpz_lite.TPZlite",
    "BPZ": "bpz_lite.BPZlite",
}


def stage(job: dict, role: str, model: Any) -> Any:
    module, prefix = STAGES[job["peer"]].split(".")
    kind = getattr(importlib.import_module(f"rail.estimation.algos.{module}"), prefix + role)
    bands = list(job["depths"])
    settings = dict(zip(("zmin", "zmax", "nzbins"), job["grid"], strict=True)) | {
        "bands": bands,
        "err_bands": [f"{band}_err" for band in bands],
        "ref_band": "i",
        "redshift_col": "z_spec",
        "mag_limits": job["depths"],
        "replace_error_vals": [0.1 for _ in bands],
        "zp_errors": [0.1 for _ in bands],
        "zp_offsets": [0.0 for _ in bands],
        "filter_list": bands,
        "bpz_ref_data_path": str(Path.cwd()),
        "hdf5_groupname": "",
        "output_mode": "return",
    }
    accepted = {key: settings[key] for key in settings.keys() & kind.config_options.keys()}
    return kind.make_stage(name=role, model=model, **accepted)


def trainer(job: dict) -> Callable[[dict], Any]:
    if job["peer"] == "BPZ":  # It looks for its spectra beside the survey's FILTER/.
        from rail.utils.path_utils import find_rail_file

        shutil.copytree(find_rail_file("examples_data/estimation_data/data/SED"), "SED", dirs_exist_ok=True)
    informer = stage(job, "Informer", "informed.pkl")
    np.random.seed(0)  # noqa: NPY002  GPz draws its validation set from the global generator.
    return lambda table: informer.inform(table).data


def predictor(job: dict, model: Any) -> Callable[[dict], np.ndarray]:
    estimator = stage(job, "Estimator", model)
    z = np.linspace(*job["grid"])

    def predict(table: dict) -> np.ndarray:
        ensemble = estimator.estimate(table).data
        knots = np.ravel(ensemble.metadata.get("xvals", ()))
        gridded = len(knots) == len(z) and np.allclose(knots, z)  # Then interpolating would only cost it time.
        return ensemble.objdata["yvals"] if gridded else ensemble.pdf(z)

    return predict
