from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.stats import kstest

from streampz import hosts
from streampz.errors import ArtifactError, InputError
from streampz.flags import Flag
from streampz.hosts import light
from streampz.hosts.shapes import SHAPES, Ellipses
from tests.alerts import scenes
from tests.alerts.samples import ARCSEC, at, best, sources

# The poles, RA 0/360, and the corners where HEALPix's pixels are narrowest or have seven neighbours.
AWKWARD = [(0, 90), (0, -90), (0, 0), (0, 41.8103), (90, -41.8103), (45, 0), (180, 70), (33, 12)]


def scattered(rng, centres, count, radius_arcsec):
    """Uniform in a disc round each centre."""
    ra, dec = np.array(centres, float)[rng.integers(len(centres), size=count)].T
    # astropy cannot offset from a pole itself.
    origin = SkyCoord(ra * u.deg, np.clip(dec, -89.9999, 89.9999) * u.deg)
    distance = radius_arcsec * np.sqrt(rng.random(count)) * u.arcsec
    return origin.directional_offset_by(rng.uniform(0, 360, count) * u.deg, distance)


def test_nearest_match_agrees_with_astropy_on_a_million_positions(build):
    rng = np.random.default_rng(0)
    centres = AWKWARD + list(zip(rng.uniform(0, 360, 32), np.degrees(np.arcsin(rng.uniform(-1, 1, 32))), strict=True))
    galaxies, alerts = scattered(rng, centres, 100_000, 300), scattered(rng, centres, 1_000_000, 300)
    index = build(sources(galaxies.ra.deg, galaxies.dec.deg), radius_arcsec=7.7)  # the most that its pixels allow

    found = hosts.match(index, alerts.ra.deg, alerts.dec.deg)

    nearest, separation, _ = alerts.match_to_catalog_sky(galaxies)
    within = separation.arcsec <= 7.7
    assert 0.5 < within.mean() < 0.9
    np.testing.assert_array_equal(found.ids.filled(-1), np.where(within, nearest, -1))
    np.testing.assert_allclose(best(found, "separation_arcsec")[within], separation.arcsec[within], atol=1e-6)
    np.testing.assert_array_equal(found.flags == Flag.NO_HOST, ~within)


@pytest.mark.parametrize("centre", AWKWARD)
def test_scaled_match_agrees_with_trying_every_galaxy(build, centre):
    rng = np.random.default_rng(1)
    galaxies, alerts = scattered(rng, [centre], 300, 900), scattered(rng, [centre], 500, 900)
    a = np.minimum(1 + 4 * rng.pareto(1, 300), 119)
    b, angle = np.maximum(a * rng.uniform(0.2, 1, 300), 0.5), rng.uniform(0, 180, 300)
    a[0] = b[0] = 2000
    mag = 21 - 2.5 * np.log10(2 * np.pi * a * b) + np.r_[1, rng.uniform(-2, 1, 299)]
    index = build(catalogue := sources(galaxies.ra.deg, galaxies.dec.deg, mag=mag, ellipses=(a, b, angle)))

    found = hosts.match(index, alerts.ra.deg, alerts.dec.deg)

    off_axis = galaxies.position_angle(alerts[:, None]).rad - np.radians(angle)
    light_radius = a * b / np.hypot(a * np.sin(off_axis), b * np.cos(off_axis))
    ddlr = galaxies.separation(alerts[:, None]).arcsec / light_radius
    own = catalogue.galaxies.photometry.flux_njy[:, 2] / (np.pi * a * b * (1 + ddlr**2) ** 2) * (ddlr <= 10)
    shares = own / (own.sum(1, keepdims=True) + light.unseen(index.depth_mag))
    ranked = np.argsort(-shares)[:, :3]
    expected, reported = np.take_along_axis(shares, ranked, 1), found.named
    assert len(index.header.orders) >= 4 and 50 < reported[:, 2].sum() < 500
    np.testing.assert_array_equal(reported, expected >= 0.01)
    np.testing.assert_array_equal(found.host_ids[reported], ranked[reported])
    np.testing.assert_allclose(found.hosts["probability"][reported], expected[reported], rtol=1e-3)
    np.testing.assert_allclose(found.hosts["ddlr"][reported], np.take_along_axis(ddlr, ranked, 1)[reported], rtol=1e-4)


def test_exact_poles_and_both_spellings_of_ra_zero_match(build):
    index = build(sources([123, 0, 360 - ARCSEC], [90 - ARCSEC, -90, 0]))
    found = hosts.match(index, np.array([0, 271, 0, 360, -2 * ARCSEC]), np.array([90, -90 + ARCSEC, 0, 0, 0]))
    assert found.ids.tolist() == [0, 1, 2, 2, 2]
    np.testing.assert_allclose(best(found, "separation_arcsec"), 1, rtol=1e-6)


def test_a_large_galaxy_beats_a_nearer_small_one_along_its_major_axis_only(build):
    ra, dec = 10 + np.array([0, 33, 3]) * ARCSEC, np.array([0, 0, 30]) * ARCSEC
    found = at(build(sources(ra, dec, ellipses=([30, 1, 1], [5, 1, 1], [90, 0, 0]))), (30, 0), (0, 30))
    assert found.ids.tolist() == [0, 2]
    np.testing.assert_allclose(best(found, "ddlr"), [1, 3], rtol=1e-5)


def test_two_competing_hosts_are_flagged_and_a_clear_winner_is_not(build):
    found = at(build(sources([10, 10 + 4 * ARCSEC], 0)), (1.9, 0), (0.6, 0), (0.2, 0))
    assert found.ids.tolist() == [0, 0, 0]
    assert found.flags.tolist() == [Flag.AMBIGUOUS_HOST, 0, Flag.NUCLEAR]
    assert np.isnan(best(found, "ddlr")).all()


def test_a_star_takes_the_alerts_on_it_and_hosts_none(build):
    index = build(sources([10, 10 + 3 * ARCSEC], 0, ellipses=([9, 9], [9, 9], [0, 0]), star=[False, True]))
    found = at(index, (3.5, 0), (4.5, 0))
    assert (found.ids.tolist(), found.flags.tolist()) == ([None, 0], [Flag.STAR, 0])
    assert np.isnan(found.photometry.flux_njy[0]).all()


@pytest.mark.parametrize("size", [np.nan, -99, 0, 500, np.inf])
def test_a_failed_size_is_unknown_and_claims_no_distant_alert(build, size):
    found = at(build(sources(10, 0, ellipses=([size], [size], [0]))), (4.9, 0), (5.1, 0))
    assert found.ids.tolist() == [0, None]


def test_positions_off_the_sky_are_left_out_of_an_index_and_flagged_in_a_match(build):
    index = build(sources([10, np.nan, 10, -999], [0, 0, 91, 0]))
    found = hosts.match(index, np.array([np.nan, 10, 10, np.inf]), np.array([0, 0, -90.1, 0]))
    assert (index.header.rows, index.header.skipped) == (1, 3)
    assert found.flags.tolist() == [Flag.BAD_INPUT, Flag.NUCLEAR, Flag.BAD_INPUT, Flag.BAD_INPUT]


def test_chance_of_coincidence_is_uniform_for_unrelated_positions_and_small_for_true_hosts(build):
    rng = np.random.default_rng(2)
    galaxies, unrelated = scattered(rng, [(10, 0)], 200_000, 3600), scattered(rng, [(10, 0)], 3000, 3000)
    index = build(sources(galaxies.ra.deg, galaxies.dec.deg), radius_arcsec=30)
    assert index.header.area_deg2 == pytest.approx(np.pi, rel=0.05)
    assert kstest(best(hosts.match(index, unrelated.ra.deg, unrelated.dec.deg), "p_chance"), "uniform").statistic < 0.04
    assert best(hosts.match(index, galaxies.ra.deg[:99], galaxies.dec.deg[:99] + ARCSEC), "p_chance").max() < 0.02


def test_a_brighter_host_is_less_likely_a_coincidence(build):
    found = at(build(sources(10 + np.arange(100) * 20 * ARCSEC, 0, mag=np.linspace(15, 25, 100))), (1, 0), (1981, 0))
    assert best(found, "p_chance")[1] / best(found, "p_chance")[0] == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (np.int64(2**63 - 1), np.int64(-5), [2**63 - 1, -5]),
        (np.int64(2**63 - 1), np.uint64(2**64 - 1), [2**63 - 1, 2**64 - 1]),
        (np.int64(-1), np.uint64(2**64 - 1), ["-1", str(2**64 - 1)]),
        ("M 31", "Abell 370 №2", ["M 31", "Abell 370 №2"]),
    ],
)
def test_ids_survive_exactly_across_chunks(build, first, second, expected):
    index = build(sources(10, 0, ids=[first]), sources(10, 60 * ARCSEC, ids=[second]))
    assert at(index, (0, 0), (0, 60)).ids.tolist() == expected


@pytest.mark.parametrize(
    ("name", "values"),
    [("legacy", (3, 0.25, 0.25 * np.sqrt(3))), ("rubin", (54.101, 126.236, -62.470))],
)
def test_each_convention_gives_the_same_ellipse(name, values):
    np.testing.assert_allclose(SHAPES[name].ellipses(*np.array(values)), (3, 1, 30), rtol=1e-3)


def test_an_index_is_read_only_and_the_same_however_it_was_chunked(build):
    whole = build(sources([10, 20, 30], 0)).digest
    index = build(sources(10, 0), sources([], []), sources([20, 30], 0, ids=[1, 2]))
    assert index.digest == whole
    assert not index.rows.flags.writeable


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a host index"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data.replace(b"hosts 2", b"hosts 3"), "not in formats 1 to 2; upgrade"),
        (lambda data: data.replace(b"<i8", b"|O8"), "damaged header"),
        (lambda data: data[:-40] + b"\1" * 8 + data[-32:], "does not match its digest"),
    ],
)
def test_a_damaged_index_is_refused(build, tmp_path, damage, message):
    (damaged := tmp_path / "damaged").write_bytes(damage(build(sources(10, 0)).path.read_bytes()))
    with pytest.raises(ArtifactError, match=message):
        hosts.HostIndex(damaged).verify()


def test_a_catalogue_without_positions_leaves_no_file(build, tmp_path):
    with pytest.raises(InputError, match="no row with a position"):
        build(sources(np.nan, 0))
    assert not list(tmp_path.iterdir())


def test_a_giant_keeps_its_size_if_it_is_bright_or_has_a_redshift_unless_a_limit_is_given(build):
    def reaches(max_size=None, **galaxy):
        index = build(sources(10, 0, ellipses=([162], [93], [50]), **galaxy), max_size_arcsec=max_size)
        return at(index, (0, 16.6)).ids.tolist() == [0]

    assert reaches(mag=9) and reaches(mag=np.nan, z_spec=[0.006])
    assert not reaches(mag=22) and not reaches(120, mag=9)


def test_a_galaxy_without_an_angle_is_a_circle_of_its_area(build):
    found = at(build(sources(10, 0, mag=15, ellipses=([20], [5], [np.nan]))), (20, 0), (0, 20))
    np.testing.assert_allclose(best(found, "ddlr"), 2, rtol=1e-5)


def test_a_row_with_neither_photometry_nor_a_redshift_never_wins_whatever_its_size(build):
    shapes = [3, 1], [3, 1], [0, 0]
    index = build(sources([10, 10 + 2 * ARCSEC], 0, mag=[np.nan, 22], ellipses=shapes, z_spec=[-99, np.nan]))
    assert at(index, (0, 0)).ids.tolist() == [1] and index.header.skipped == 1


def test_a_probability_falls_with_offset_and_rises_with_brightness(build):
    pair = build(sources([10, 10 + 4 * ARCSEC], 0, mag=[21, 22]))
    found = at(pair, (2, 0), (3.5, 0))
    assert found.host_ids[:, :2].tolist() == [[0, 1], [1, 0]]
    assert found.hosts["probability"][0, 0] / found.hosts["probability"][0, 1] == pytest.approx(10**0.4, rel=1e-4)
    np.testing.assert_allclose(np.nansum(found.hosts["probability"], axis=1) + found.p_unseen, 1)


def test_a_shallower_catalogue_leaves_more_to_a_host_that_it_lacks(build):
    def unseen(mag_of_others):
        return at(build(sources(10 + np.arange(9), 0, mag=[22] + [mag_of_others] * 8)), (3, 0)).p_unseen[0]

    assert unseen(18) > 2 * unseen(26) > 0


def test_outside_the_footprint_is_told_from_no_host(build):
    galaxies = scattered(np.random.default_rng(3), [(10, 0)], 3000, 1800)
    empty_sky = scattered(np.random.default_rng(4), [(10, 0)], 2000, 1750)
    index = build(sources(galaxies.ra.deg, galaxies.dec.deg))
    assert (hosts.match(index, empty_sky.ra.deg, empty_sky.dec.deg).flags & Flag.OUTSIDE_FOOTPRINT == 0).all()
    assert at(index, (2400, 0), (0, -9e4)).flags.tolist() == [Flag.NO_HOST | Flag.OUTSIDE_FOOTPRINT] * 2


def test_probabilities_are_calibrated_and_those_of_a_catalogue_with_wrong_sizes_are_not(build):
    rng = np.random.default_rng(5)
    galaxies = scenes.field(rng, 200_000)
    ra, dec, true = scenes.transients(rng, galaxies, 10_000)
    listed = scenes.as_catalogued(rng, galaxies, scenes.LIMIT)

    def error(catalogue):
        found = hosts.match(build(catalogue), ra, dec)
        right = found.host_ids == true[:, None]
        return scenes.calibration_error(found.hosts["probability"][found.named], right[found.named])

    major, minor, angle = listed.ellipses
    assert error(listed) < 0.03
    assert error(replace(listed, ellipses=Ellipses(5 * major, 5 * minor, angle))) > 0.03
