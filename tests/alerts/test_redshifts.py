"""What a broker reads: the mixture, the best redshift and the distances, through the Python API."""

import logging
import pickle
import re
from dataclasses import replace
from pathlib import Path

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.cosmology import FlatLambdaCDM

import streampz
from streampz import convention, hosts
from streampz.convention import Convention
from streampz.errors import ArtifactError, InputError
from streampz.fields import FIELDS, OF_HOSTS
from streampz.flags import Flag
from streampz.photometry import Galaxies
from streampz.profiles import extract
from tests.alerts.samples import ARCSEC, predicted, read_avro, rubin_alert, run, sources
from tests.alerts.test_formats import elasticc, ztf
from tests.catalogs import test_docs
from tests.conftest import bundled

COSMOLOGY = FlatLambdaCDM(70, 0.3)
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def pair():
    """Two galaxies of one magnitude, at redshifts near 0.3 and 1."""
    table = bundled("dc2", "test")
    rows = [np.argmin(np.abs(table["r"] - 23.5) + 5 * np.abs(table["z_spec"] - z)) for z in (0.3, 1)]
    return Galaxies(np.array([1, 2]), extract(table, tuple("ugrizy")).photometry[np.array(rows)])


def around(model, indexes, *east_arcsec, **options):
    loaded = streampz.load_hosts(*(index.path for index in indexes))
    east = np.array(east_arcsec, float)
    return streampz.predict_positions(model, 10 + east * ARCSEC, 0 * east, loaded, **options)


def test_the_pdf_is_the_candidates_mixture_and_a_lone_hosts_is_its_own(lsst_model, build, pair):
    index = build(hosts.Sources(pair, 10 + np.array([0, 4]) * ARCSEC, np.zeros(2)))
    own, found = lsst_model.predict(pair), around(lsst_model, [index], 1.8, -2)
    weights = np.array([found.host_probability[0], found.host2_probability[0]])
    assert (found.host_id.tolist(), found.host2_id.tolist()) == ([1, 1], [2, None]) and weights[1] > 0.25
    np.testing.assert_allclose(found.pdf[0], weights @ own.pdf / weights.sum(), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(found.cdf(found.z_err68_high), 0.84, atol=1e-3)
    assert found.host2_z[0] == own.z_median[1] and found.flags[0] & Flag.AMBIGUOUS_HOST
    assert found.p_outlier[0] > 0.95 * weights[1] / weights.sum() > 2 * own.p_outlier[0]
    for name, values in own[0].results.items():
        np.testing.assert_array_equal(found.results[name][1:], values, name)


def test_a_mixture_covers_the_true_redshift_between_two_galaxies_and_the_best_host_alone_does_not(lsst_model, build):
    rng, table = np.random.default_rng(0), bundled("dc2", "test")
    galaxies = extract(table, lsst_model.bands)[rng.permutation(np.flatnonzero(abs(table["r"] - 24) < 0.5))[:600]]
    north = np.arange(600) // 2 * 60 * ARCSEC
    index = build(hosts.Sources(replace(galaxies, z_spec=None), 10 + np.arange(600) % 2 * 2 * ARCSEC, north))
    true = 2 * np.arange(300) + rng.integers(2, size=300)
    found = streampz.predict_positions(
        lsst_model, np.full(300, 10 + ARCSEC), north[true], streampz.load_hosts(index.path)
    )

    def inside(estimates):
        return np.mean(abs(estimates.cdf(galaxies.z_spec[true]) - 0.5) < 0.475)

    assert inside(found) > 0.9
    assert inside(lsst_model.predict(found.photometry)) < 0.7


def test_the_best_redshift_is_the_known_one_and_distances_follow_from_it(lsst_model, build, pair):
    deep = build(hosts.Sources(pair, 10 + np.array([0, 100]) * ARCSEC, np.zeros(2)))
    nearby = build(sources(10 + np.array([0, 200]) * ARCSEC, 0, ids=[7, 8], mag=np.nan, z_spec=[0.31, 0.024]))
    found = around(lsst_model, [nearby, deep], 1, 101, 201, 300, mag=[20, 21, 17, 20])
    own = lsst_model.predict(pair)
    assert found.z_best_source.tolist() == ["spectroscopic", "photometric", "spectroscopic", None]
    z = np.array([0.31, own.z_median[1], 0.024])
    np.testing.assert_allclose(found.z_best, [*z, np.nan])
    np.testing.assert_allclose(found.z_mean, [*own.z_mean, 0.024, np.nan], rtol=1e-4)
    assert (found.flags & Flag.NO_ESTIMATE > 0).tolist() == [False, False, False, True]
    modulus = COSMOLOGY.distmod(z).value
    np.testing.assert_allclose(found.distance_modulus, [*modulus, np.nan], atol=1e-3)
    np.testing.assert_allclose(found.alert_absolute_mag[:3], [20, 21, 17] - modulus, atol=1e-3)
    np.testing.assert_allclose(
        found.distance_modulus_low[1:3], COSMOLOGY.distmod([own.z_err68_low[1], 0.023]).value, atol=1e-3
    )
    np.testing.assert_allclose(found.distance_modulus_high[1], COSMOLOGY.distmod(own.z_err68_high[1]).value, atol=1e-3)
    np.testing.assert_allclose(found.host_offset_kpc[:3], COSMOLOGY.kpc_proper_per_arcmin(z).value / 60, rtol=1e-3)
    np.testing.assert_allclose(found.host_mag_r[:2], 23.5, atol=0.2)
    assert found.host_ra[1] == 10 + 100 * ARCSEC and set(found.host_index) == {f"{nearby.digest},{deep.digest}"}


def test_a_galaxy_that_approaches_has_its_redshift_and_no_distance(lsst_model, build):
    found = around(lsst_model, [build(sources(10, 0, mag=np.nan, z_spec=[-0.001]))], 1, mag=[15])
    assert found.z_best[0] == np.float32(-0.001) and np.isnan([found.distance_modulus, found.alert_absolute_mag]).all()


def test_a_result_does_not_depend_on_its_batch(lsst_model, build, pair):
    index = build(hosts.Sources(pair, 10 + np.array([0, 4]) * ARCSEC, np.zeros(2)))
    east = np.random.default_rng(0).uniform(-6, 10, 12)
    together = around(lsst_model, [index], *east, ids=[0] * 12).to_arrow().to_pylist()
    assert together == [around(lsst_model, [index], one).to_arrow().to_pylist()[0] for one in east]


def test_alerts_bring_their_own_fields_and_a_hosts_known_redshift(lsst_model, ztf_model):
    host = {"hostgal_zspec": 0.25, "hostgal_ra": 5.0, "hostgal_dec": 6.0}
    source = {"diaSource": {"diaObjectId": 9, "ra": 5.0, "decl": 6.0, "psFlux": 3630.78, "filterName": "Y"}}
    alerts = [elasticc(**host) | source, elasticc(999.0, 999.0, **host), elasticc(hostgal_zspec=-9.0)]
    first, bare, unknown = streampz.predict_alerts(lsst_model, alerts, "elasticc").to_arrow().to_pylist()
    assert (first["alert_object_id"], first["alert_band"], first["host_ra"]) == (9, "y", 5)
    assert first["alert_absolute_mag"] == pytest.approx(22.5 - COSMOLOGY.distmod(0.25).value, abs=1e-3)
    assert (first["z_best"], bare["z_best"], unknown["host_z_spec"], unknown["alert_ra"]) == (0.25, 0.25, None, None)
    alerts = [ztf(magpsf=18.0, fid=2, isdiffpos=sign) | {"objectId": "ZTF18a"} for sign in "tf"]
    rising, fading = streampz.predict_alerts(ztf_model, alerts, "ztf").to_arrow().to_pylist()
    assert (rising["alert_object_id"], rising["alert_band"], rising["alert_mag"]) == ("ZTF18a", "r", 18)
    assert rising["host_mag_g"] == pytest.approx(20) and fading["alert_absolute_mag"] is None


def test_a_known_redshift_overrules_an_alert_that_calls_its_host_a_star(ztf_model, build):
    loaded = streampz.load_hosts(build(sources([150, 151], 2, z_spec=[0.02, np.nan])).path)
    found = streampz.predict_alerts(ztf_model, [ztf(sgscore1=1.0, ra=ra) for ra in (150.0, 151.0)], "ztf", loaded)
    assert (found.flags & Flag.STAR).tolist() == [0, Flag.STAR] and found.z_best[0] == np.float32(0.02)


@pytest.mark.parametrize("form", [list, pa.Table.from_pylist, pd.DataFrame, pd.json_normalize])
def test_alerts_in_memory_give_what_predict_writes(ztf_model, ztf_model_path, samples, tmp_path, form):
    path = samples / "ztf/fink_avro_multi_alerts.avro"
    alerts = form([{name: alert[name] for name in ("candid", "objectId", "candidate")} for alert in read_avro(path)[1]])
    found = streampz.predict_alerts(ztf_model, alerts, "ztf")
    assert found.to_arrow().to_pylist() == predicted(path, tmp_path, model=ztf_model_path, format="ztf")
    assert len(found.to_pandas()) == len(found.to_astropy()) == 11 and len(found.to_qp().ancil["object_id"]) == 1


@pytest.mark.parametrize("extension", ["csv", "fits", "hdf5", "jsonl"])
def test_every_format_holds_the_fields_of_hosts(lsst_model_path, index_path, tmp_path, extension):
    pq.write_table(pa.Table.from_pylist([rubin_alert(), rubin_alert(ra=9.0)]), alerts := tmp_path / "alerts.parquet")
    output = tmp_path / f"out.{extension}"
    run("predict", alerts, output=output, model=lsst_model_path, format="rubin", hosts=index_path)
    assert hosts.HostIndex(index_path).digest.encode() in output.read_bytes()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model, loaded: streampz.predict_positions(model, [1, 2], [1], loaded), "dec has 1 values"),
        (lambda model, loaded: streampz.predict_positions(model, ["10h"], [1], loaded), "ra must hold numbers"),
        (lambda model, loaded: streampz.predict_positions(model, 1, 1, "x.hosts"), "from streampz.load_hosts"),
        (lambda model, loaded: streampz.predict_alerts(model, [b"Obj"], "rubin", loaded), "must be a dict"),
        (lambda model, loaded: streampz.predict_alerts(model, [ztf()], "rubin", loaded), "no field diaSource"),
    ],
)
def test_a_mistaken_call_names_its_cause(lsst_model, index_path, call, cause):
    with pytest.raises(InputError, match=cause):
        call(lsst_model, streampz.load_hosts(index_path))


def test_angles_are_taken_in_their_own_unit_and_no_positions_give_no_rows(lsst_model, index_path):
    loaded = streampz.load_hosts(index_path)
    assert streampz.predict_positions(lsst_model, 10 * u.hourangle, 2 * u.deg, loaded).host_id.tolist() == [42]
    assert len(streampz.predict_positions(lsst_model, [], [], loaded).to_arrow()) == 0


def test_hosts_pickle_by_name_and_refuse_another_file(build):
    index = build(sources(10, 0))
    pickled = pickle.dumps(streampz.load_hosts(index.path))
    assert len(pickled) < 500
    build(sources(20, 0)).path.replace(index.path)
    with pytest.raises(ArtifactError, match="not the indexes that were loaded"):
        pickle.loads(pickled)


def test_an_index_says_when_its_photometry_is_not_the_models(build, caplog, monkeypatch, lsst_model):
    monkeypatch.setitem(lsst_model._contents.manifest, "photometry", Convention("rubin", "GAaP", True).to_dict())
    monkeypatch.setattr(convention, "_warned", set())
    for kind, warned in ("GAaP", False), ("cModel", True):
        chunk = sources(10, 0)
        index = build(replace(chunk, galaxies=replace(chunk.galaxies, convention=Convention("rubin", kind, True))))
        with caplog.at_level(logging.WARNING):
            around(lsst_model, [index], 1)
        assert f"rubin {kind} photometry, dereddened" in index.describe()
        assert ("but this is rubin cModel" in caplog.text) == warned


def test_a_result_has_the_fields_of_the_schema_and_the_docs_name_them(lsst_model, index_path):
    found = streampz.predict_alerts(lsst_model, [rubin_alert()], "rubin", streampz.load_hosts(index_path))
    assert found.fields().keys() == {field.name for field in FIELDS} - {"pdf", "grid"}
    text = (DOCS / "alerts.md").read_text()
    assert [f.name for f in OF_HOSTS if f"`{f.name}`" not in text and not re.match("host3|host_mag", f.name)] == []


def test_the_python_in_the_docs_runs_on_dask(lsst_model_path, build, tmp_path):
    (tmp_path / "legacy.spz").symlink_to(lsst_model_path)
    build(sources([150, 151.2], [2, 2.3], ids=[1, 2])).path.rename(tmp_path / "legacy.hosts")
    build(sources(150, 2, ids=[7], mag=np.nan, z_spec=[0.25])).path.rename(tmp_path / "nearby.hosts")
    (tmp_path / "broker.py").write_text(test_docs.examples("hosts.md", "python"))
    test_docs.run(tmp_path, "python", "broker.py")
    results = pq.read_table(tmp_path / "hosts.parquet").to_pydict()
    assert (results["host_id"], results["z_best_source"]) == ([7, 2], ["spectroscopic", "photometric"])
