"""The manual's pipeline, run by ceci."""

import re

import numpy as np
import qp
import tables_io

import streampz
from streampz.evaluation.metrics import score
from tests.catalogs.test_docs import DOCS, examples, run
from tests.conftest import bundled
from tests.rail.conftest import in_rail_columns


def test_ceci_trains_estimates_stacks_and_scores(tmp_path, galaxies):
    pipeline, config = re.findall(r"^```yaml\n(.*?)^```", (DOCS / "rail.md").read_text(), re.M | re.S)
    (tmp_path / "pipeline.yml").write_text(pipeline)
    (tmp_path / "config.yml").write_text(config + "estimate: {chunk_size: 300}\n")
    spectra = in_rail_columns(bundled("dc2", "train", every=8))
    tables_io.write({"photometry": spectra}, "spectra.hdf5")
    tables_io.write({"photometry": galaxies}, "galaxies.hdf5")

    run(tmp_path, "ceci", "pipeline.yml")

    model = streampz.load("model.spz")
    assert model.bands == tuple("ugrizy") and model.gate_sample() is not None
    assert model.manifest["target"]["rows"] == len(galaxies["redshift"])
    expected, ensemble = model.predict(galaxies), qp.read("photoz.hdf5")
    np.testing.assert_array_equal(ensemble.ancil["zmode"], expected.z_mode)
    np.testing.assert_array_equal(ensemble.ancil["object_id"], galaxies["object_id"])
    np.testing.assert_allclose(ensemble.pdf(model.grid.z), expected.pdf, rtol=0.02, atol=1e-6)

    assert abs(qp.read("nz.hdf5").mean() - galaxies["redshift"].mean()) < 0.03
    our_loss = score(model.grid, expected.pdf, galaxies["redshift"])["cde_loss"]
    rail_loss = tables_io.read("scores.hdf5")["cdeloss"].item()
    assert rail_loss < -4 and abs(rail_loss - our_loss) < 0.15

    in_python = {}
    exec(examples("rail.md", "python"), in_python)
    np.testing.assert_array_equal(in_python["ensemble"].ancil["zmode"], expected.z_mode)
