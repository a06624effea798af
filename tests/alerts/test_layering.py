"""Several indexes as one, and the redshifts that they carry."""

import numpy as np
import pytest

from streampz import hosts
from streampz.errors import InputError
from streampz.flags import Flag
from streampz.hosts import Layers
from tests.alerts import scenes
from tests.alerts.samples import ARCSEC, LSST, at, best, run, sources

SPIRAL = [12], [6], [90]


@pytest.fixture
def deep(build):
    """A spiral, and a small galaxy a minute of arc to its north."""
    return build(sources(10, [0, 60 * ARCSEC], ids=[1, 2], mag=[15, 22], ellipses=([12, 1], [6, 1], [90, 0])))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("shape", "apart"), [(SPIRAL, 0), (SPIRAL, 3), (None, 0.5), (None, 1.5)])
def test_a_galaxy_in_two_layers_counts_once_with_its_redshift_and_its_photometry(build, deep, order, shape, apart):
    nearby = build(sources(10 + apart * ARCSEC, 0, ids=[7], mag=np.nan, ellipses=shape, z_spec=[0.02]))
    found = at(Layers([nearby, deep][::order]), (4, 0), (40, 0), (0, 61))
    assert found.ids.tolist() == [7, 7, 2] and not found.named[:2, 1:].any() and not found.flags.any()
    np.testing.assert_allclose(best(found, "z_spec"), [0.02, 0.02, np.nan])
    np.testing.assert_array_equal(found.photometry.flux_njy, at(deep, (4, 0), (40, 0), (0, 61)).photometry.flux_njy)
    assert best(found, "layer").tolist() == ([0, 0, 1] if order == 1 else [1, 1, 0])


def test_a_faint_galaxy_behind_a_nearby_one_does_not_lend_it_its_photometry(build):
    nearby = build(sources(10, 0, ids=[7], mag=np.nan, ellipses=SPIRAL, z_spec=[0.02]))
    found = at(Layers([nearby, build(sources(10 + 3 * ARCSEC, 0, mag=23))]), (3, 0))
    assert found.ids.tolist() == [7] and np.isnan(found.photometry.flux_njy).all()


def test_a_catalogue_laid_over_its_own_brightest_galaxies_gives_the_same_hosts(build):
    rng = np.random.default_rng(0)
    galaxies = scenes.field(rng, 20_000)
    ra, dec, _ = scenes.transients(rng, galaxies, 2000)
    whole = build(listed := scenes.as_catalogued(rng, galaxies, 26))
    rows = np.flatnonzero(scenes.r_of(listed) < 21)
    shapes = type(listed.ellipses)(*(values[rows] for values in listed.ellipses))
    brightest = build(hosts.Sources(listed.galaxies[rows], listed.ra_deg[rows], listed.dec_deg[rows], shapes))
    alone, layered = hosts.match(whole, ra, dec), hosts.match(Layers([brightest, whole]), ra, dec)
    assert 0.2 < np.mean(best(layered, "layer") == 0) < 0.9
    np.testing.assert_array_equal(layered.host_ids, alone.host_ids)
    np.testing.assert_allclose(layered.hosts["probability"], alone.hosts["probability"])


def test_a_point_with_a_redshift_is_a_host_though_a_catalogue_calls_it_a_star(build):
    stars = build(sources([10, 10 + 60 * ARCSEC], 0, star=[True, True], z_spec=[np.nan, 0.0003]))
    quasar = build(sources(10, 0, ids=[7], star=[True], z_spec=[1.5]))
    found = at(Layers([stars, quasar]), (0.7, 0), (60, 0))
    assert (found.ids.tolist(), found.flags.tolist()) == ([7, None], [0, Flag.STAR])


def test_ids_are_text_if_one_layers_are(build, deep):
    nearby = build(sources(10, 0, ids=["NGC 1"], z_spec=[0.02]))
    assert at(Layers([nearby, deep]), (1, 0), (0, 60)).ids.tolist() == ["NGC 1", "2"]


def test_sky_that_only_a_shallow_layer_covers_is_outside_the_footprint(build):
    faint, bright = build(sources(10, 0, mag=24)), build(sources([10.5, 50], 0, mag=15))
    found = at(Layers([bright, faint]), (600, 0), (40 * 3600, 600), (40 * 3600, 1))
    assert found.flags.tolist() == [Flag.NO_HOST, Flag.NO_HOST | Flag.OUTSIDE_FOOTPRINT, 0]


def test_an_index_of_format_1_can_be_a_layer(build, request):
    old = hosts.HostIndex(request.config.rootpath / "tests/stored/format-1/hosts.index")
    galaxy = old.rows[np.isfinite(old.rows["major_arcsec"])][:1]
    nearby = build(sources(galaxy["ra_deg"], galaxy["dec_deg"], ids=[7], mag=np.nan, z_spec=[0.3]))
    found = hosts.match(Layers([nearby, old]), galaxy["ra_deg"], galaxy["dec_deg"])
    assert found.ids.tolist() == [7] and 0 < best(found, "probability")[0] < 1
    np.testing.assert_array_equal(found.photometry.flux_njy, galaxy["flux_njy"])


def test_one_index_twice_is_refused(deep):
    with pytest.raises(InputError, match="given twice"):
        Layers([deep, deep])


def test_a_list_of_redshifts_needs_no_photometry_and_its_placeholders_are_left_out(tmp_path, deep):
    lines = [f"G{n},{10 + n},0,{z},3" for n, z in enumerate([0.02, -0.001, 0, -99, 9.99, ""])]
    (listed := tmp_path / "nearby.csv").write_text("\n".join(["id,ra,dec,z_helio,Radius Arcsec", *lines]))
    shown = run("hosts", "build", listed, redshift_column="z_helio", output=tmp_path / "z.hosts")
    assert all(
        part in shown for part in ("bands: none", "with a size: 2", "with a redshift: 2", "want of a position: 4")
    )
    nearby = hosts.HostIndex(tmp_path / "z.hosts")
    np.testing.assert_allclose(best(at(nearby, (1, 0), (3601, 0)), "z_spec"), [0.02, -0.001])
    Layers([nearby]).require(LSST.bands)
    with pytest.raises(InputError, match="needs bands J,H"):
        Layers([nearby, deep]).require(("J", "H"))
    with pytest.raises(InputError):
        run("hosts", "build", listed, output=tmp_path / "z.hosts")
