"""RAIL's summarizers, at their defaults: each bin's mean redshift and its error, from the arrays in a folder."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import qp

OF_PDFS = {
    "naive stack": "naive_stack.NaiveStackSummarizer",
    "point estimates": "point_est_hist.PointEstHistSummarizer",
    "variational inference": "var_inf.VarInfStackSummarizer",
}


def stage(name: str, **settings: Any) -> Any:
    module, kind = name.split(".")
    return getattr(importlib.import_module(f"rail.estimation.algos.{module}"), kind).make_stage(name=kind, **settings)


def mean_and_error(summarizer: Any, z: np.ndarray) -> tuple[float, float]:
    """The error is the scatter of its samples."""
    fine = np.linspace(z[0], z[-1], 10 * len(z))
    best, samples = (np.atleast_2d(summarizer.get_handle(tag).read().pdf(fine)) for tag in ("single_NZ", "output"))
    return float(np.mean(best @ fine / best.sum(1))), float(np.std(samples @ fine / samples.sum(1)))


def main(folder: Path) -> None:
    spectra, catalog, given = (dict(np.load(folder / f"{name}.npz")) for name in ("spectra", "catalog", "pdfs"))
    z, bands = given["z"], [name for name in catalog if not name.endswith("_err")]
    grid = {"zmin": float(z[0]), "zmax": float(z[-1]), "nzbins": len(z)}
    columns = {"usecols": bands, "hdf5_groupname": ""}
    model = stage("nz_dir.NZDirInformer", sz_name="z_spec", **columns).inform(spectra)
    found: dict[str, list] = {name: [] for name in (*OF_PDFS, "direct calibration")}
    for rows in given["bin"] == np.unique(given["bin"])[:, None]:
        pdfs = qp.Ensemble(qp.interp, {"xvals": z, "yvals": given["pdfs"][rows]})
        pdfs.set_ancil({"zmode": z[given["pdfs"][rows].argmax(1)]})
        for name, kind in OF_PDFS.items():
            summarizer = stage(kind, **grid)
            summarizer.summarize(pdfs)
            found[name].append(mean_and_error(summarizer, z))
        summarizer = stage("nz_dir.NZDirSummarizer", model=model, **grid, **columns)
        summarizer.estimate({band: catalog[band][rows] for band in bands})
        found["direct calibration"].append(mean_and_error(summarizer, z))
    (folder / "means.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
