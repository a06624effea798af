from pathlib import Path

import numpy as np
import pytest

from streampz.alerts import AlertDecoder
from streampz.alerts.format import format_file, load_format
from streampz.errors import InputError
from streampz.flags import Flag
from tests.alerts.samples import LSST, PAN_STARRS, framed, rubin_alert
from tests.support import from_magnitudes

ZTF = {"sgmag1": 20.0, "srmag1": 19.0, "simag1": 18.5, "szmag1": -999.0, "sgscore1": 0.01, "distpsnr1": 0.8}
ZTF |= {"objectidps1": 132551344394405981, "ssdistnr": -999.0, "sgscore2": -999.0, "distpsnr2": -999.0}
ZTF |= {"ra": 150.0, "dec": 2.0}

ENRICHED = (Path(__file__).parents[2] / "docs/alerts.md").read_text("utf-8").split("```toml")[1].split("```")[0]


def rows(format, model, *alerts, **options):
    decoder = AlertDecoder(str(format), framing="json", **options)
    return decoder.gather([decoder.decode(framed("json", None, alert)) for alert in alerts], model)


def ztf(**candidate):
    return {"candid": 1, "candidate": ZTF | candidate}


def elasticc(mag=22.0, err=0.1, **fields):
    host = {f"hostgal_{name}_{band}": value for band in "ugrizY" for name, value in [("mag", mag), ("magerr", err)]}
    return {"alertId": 1, "diaObject": host | {"mwebv": 0.0, "hostgal_snsep": 0.5, "hostgal2_snsep": -9.0} | fields}


def test_elasticc_hosts_are_dereddened():
    found = rows("elasticc", LSST, elasticc(mwebv=0.1, hostgal_mag_Y=21.0))
    mags = np.array([[22, 22, 22, 22, 22, 21]]) - 0.1 * np.array([4.81, 3.64, 2.70, 2.06, 1.58, 1.31])
    expected = from_magnitudes(LSST.bands, mags, np.full((1, 6), 0.1))
    np.testing.assert_allclose(found.photometry.flux_njy, expected.flux_njy, rtol=1e-5)
    np.testing.assert_allclose(found.photometry.err_njy, expected.err_njy, rtol=1e-5)
    assert (found.flags.tolist(), found.extra["host_separation_arcsec"].tolist()) == ([0], [0.5])


def test_elasticc_sentinels_mean_no_host_a_dropout_and_a_second_host():
    alerts = [elasticc(999.0, 999.0), {"alertId": 2, "diaObject": None}]
    alerts += [elasticc(hostgal_mag_u=99.26, hostgal_magerr_u=9.0), elasticc(hostgal2_snsep=2.0)]
    found = rows("elasticc", LSST, *alerts)
    assert found.flags.tolist() == [Flag.NO_HOST, Flag.NO_HOST, 0, Flag.AMBIGUOUS_HOST]
    assert np.isnan(found.photometry.flux_njy[:2]).all()
    assert found.photometry.flux_njy[2, 0] == 0


def test_ztf_takes_the_nearest_source_with_the_assumed_errors():
    found = rows("ztf", PAN_STARRS, ztf(), ztf(objectidps1=None))
    expected = from_magnitudes(PAN_STARRS.bands, [[20, 19, 18.5, np.nan]] * 2, np.full((2, 4), 0.1))
    np.testing.assert_allclose(found.photometry.flux_njy, expected.flux_njy, rtol=1e-6)
    np.testing.assert_allclose(found.photometry.err_njy, expected.err_njy, rtol=1e-6)
    assert found.extra["host_id"].tolist() == [132551344394405981, None]


@pytest.mark.parametrize(
    ("candidate", "flag"),
    [
        ({"sgscore1": 0.5, "distpsnr1": 5.0, "ssdistnr": 20.0}, 0),
        ({"sgscore1": 0.9}, Flag.STAR),
        ({"sgscore1": 0.5, "szmag1": 16.9}, Flag.STAR),
        ({"sgscore1": 0.5, "sgmag1": 12.0, "srmag1": -999.0, "distpsnr1": 0.1}, Flag.STAR),
        ({"sgscore1": 0.5}, 0),
        ({"sgscore1": 0.5, "szmag1": 16.9, "distpsnr1": 3.0}, 0),
        ({"sgscore1": 0.1, "szmag1": 15.0}, 0),
        ({"distpsnr1": 0.2}, Flag.NUCLEAR),
        ({"sgscore1": 0.9, "distpsnr1": 4.0}, Flag.STAR),
        ({"sgscore1": 0.9, "distpsnr1": 5.1}, Flag.NO_HOST),
        (dict.fromkeys(ZTF, -999), Flag.NO_HOST),
        (dict.fromkeys(ZTF), Flag.NO_HOST),
        ({"ssdistnr": 0.0, "sgscore1": 0.9}, Flag.ASTEROID),
        ({"sgscore2": 0.1, "distpsnr2": 3.0}, Flag.AMBIGUOUS_HOST),
        ({"sgscore2": 0.1, "distpsnr2": 3.0, "sgscore1": 0.9}, Flag.STAR),
    ],
)
def test_ztf_says_why_there_is_no_host(candidate, flag):
    found = rows("ztf", PAN_STARRS, ztf(**candidate))
    hostless = flag not in (0, Flag.AMBIGUOUS_HOST, Flag.NUCLEAR)
    assert found.flags.tolist() == [flag | Flag.COARSE]
    assert np.isnan(found.photometry.flux_njy).all() == hostless
    assert (found.extra["host_id"].tolist() == [None]) == hostless


def test_rubin_asteroids_have_no_host_even_in_front_of_a_galaxy(index_path):
    alerts = rubin_alert(ssObjectId=21163624394469969), rubin_alert(ssObjectId=0), rubin_alert(), rubin_alert(ra=9.0)
    found = rows("rubin", LSST, *alerts, hosts=index_path)
    assert found.flags.tolist() == [Flag.ASTEROID, 0, 0, Flag.NO_HOST | Flag.OUTSIDE_FOOTPRINT]
    assert found.extra["host_id"].tolist() == [None, 42, 42, None]
    np.testing.assert_allclose(found.extra["host_separation_arcsec"], [np.nan, 1, 1, np.nan], rtol=1e-6)


def test_an_index_replaces_the_host_that_an_alert_carries_in_the_models_own_bands(index_path):
    found = rows("ztf", PAN_STARRS, ztf(distpsnr1=20.0), ztf(sgscore1=1.0), hosts=index_path)
    assert (found.flags.tolist(), found.extra["host_id"].tolist()) == ([0, Flag.STAR], [42, None])
    everything = rows("rubin", LSST, rubin_alert(), hosts=index_path).photometry
    np.testing.assert_array_equal(found.photometry.flux_njy[0], everything.flux_njy[0, 1:5])


def test_a_model_that_needs_other_bands_is_refused_before_any_alert():
    with pytest.raises(InputError, match="needs bands u,g,r,i,z,y, but the alert format has g,r,i,z"):
        rows("ztf", LSST)


def test_the_format_in_the_docs_reads_nested_fluxes_and_text(tmp_path):
    (path := tmp_path / "enriched.toml").write_text(ENRICHED)
    legacy = {"id": "9011-337", "flux": dict.fromkeys("griz", 1.0), "ivar": dict.fromkeys("griz", 100.0)}
    alerts = [{"name": f"SN {kind}", "xm": {"simbad": kind, "legacy": legacy}} for kind in (None, "RRLyr")]
    found = rows(path, PAN_STARRS, *alerts, {"name": "far", "xm": {"legacy": None}})
    assert found.ids.tolist() == ["SN None", "SN RRLyr", "far"]
    assert found.flags.tolist() == [0, Flag.STAR, Flag.NO_HOST]
    assert found.extra["host_id"].tolist() == ["9011-337", None, None]
    np.testing.assert_allclose(
        [found.photometry.flux_njy[0, 0], found.photometry.err_njy[0, 0]], [3630.78, 363.078], 1e-5
    )


@pytest.mark.parametrize("name", ["elasticc", "rubin", "ztf"])
def test_a_copy_saved_on_windows_is_the_same_format(tmp_path, name):
    (path := tmp_path / "copy.toml").write_text(format_file(name).read_text(), "utf-8-sig", newline="\r\n")
    assert load_format(str(path)).model_dump() == load_format(name).model_dump()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('id = "name"', 'ide = "name"', "id: Field required; unknown key 'ide'"),
        ('"STAR"', '"COMET"', r"rules\.0\.flag"),
        ('one_of = ["RRLyr", "Star"]', 'above = "1"', "valid number"),
        ('one_of = ["RRLyr", "Star"]', "", "give either one_of"),
        ("unit =", "units =", "unknown key 'units'"),
        ("[host]", "[host]\nassumed_errors_mag = { g = 0.1 }", 'with unit = "mag"'),
        ("[host]", "[host", "not TOML"),
    ],
)
def test_a_mistake_in_a_format_is_named(tmp_path, old, new, cause):
    (path := tmp_path / "mistaken.toml").write_text(ENRICHED.replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_format(str(path))
