"""The simulator, and models that rest on it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import streampz
from streampz import Flag, InputError
from streampz.photometry import Photometry
from streampz.training import Recipe, preparation
from streampz.training.defaults import complete
from streampz.training.simulation.population import BUNDLED
from streampz.training.simulation.simulator import Simulator
from streampz.training.simulation.sky import Sky
from streampz.training.simulation.tuning import Known
from streampz.training.sources import load_filters, load_templates
from streampz.training.summary import describe
from tests.conftest import bundled
from tests.science.scores import coverage, errors, is_clean
from tests.science.test_commands import run

SDSS = Recipe.build("sdss")
# Colours that SDSS measures for a G and an M dwarf, and for quasars at redshifts 1.5 and 2.
STARS = [(19.3, 18.1, 17.65, 17.5, 17.45), (22.7, 20.2, 18.7, 17.45, 16.8)]
QUASARS = [(19.25, 19.2, 18.98, 18.8, 18.8), (19.3, 19.2, 19.15, 18.95, 18.8)]


def magnitudes(objects):
    table = dict(zip("ugriz", np.transpose(objects), strict=True))
    return table | {f"{band}_err": np.maximum(0.015, 10 ** (0.4 * (table[band] - 24))) for band in "ugriz"}


@pytest.fixture(scope="module")
def simulator():
    return Simulator.of(load_filters(SDSS.filters), Sky(None, np.zeros(5)), BUNDLED)


@pytest.fixture(scope="module")
def no_spectra(trained):
    return streampz.load(trained("no-spectra", filters=SDSS.filters))


def test_hosts_are_nearer_than_other_galaxies_and_large_ones_lose_the_most_light(simulator, rng):
    hosts = Recipe.build("ztf").hosts
    bright, faint = (
        np.median(replace(simulator, hosts=hosts.model_copy(update={"limit_mag": limit})).draw_galaxies(3000, rng).z)
        for limit in (18.5, 20.5)
    )
    assert 0.055 < bright < 0.08 and 1.7 * bright < faint < np.median(simulator.draw_galaxies(3000, rng).z)
    giant, dwarf, distant = hosts.missed_mag(np.array([14.0, 20.0, 20.0]), np.array([0.03, 0.03, 0.4]))
    assert giant > 2 > 1.3 > dwarf > 0.5 and distant < 1


def test_the_ztf_recipe_finds_the_redshifts_of_real_hosts_from_psf_magnitudes(trained, test_data):
    hosts = pd.read_parquet(test_data / "catalogs/ztf_hosts/all.parquet")
    table = {band: hosts[f"{band}_psf"] for band in "griz"} | {f"{band}_err": [0.1] * len(hosts) for band in "griz"}
    estimates, z = streampz.load(trained("ztf-default", recipe="ztf")).predict(table), hosts.z_spec.to_numpy()
    assert abs(np.median(estimates.z_mode - z)) < 0.01 and np.median(abs(estimates.z_mode - z) / (1 + z)) <= 0.018
    assert 0.60 <= np.mean(abs(estimates.cdf(z) - 0.5) < 0.34) <= 0.78


def test_fainter_galaxies_are_farther_and_distant_ones_drop_out(simulator, rng):
    flux, _, z = simulator.draw_galaxies(40_000, rng)
    r = 31.4 - 2.5 * np.log10(flux[:, 2].clip(1e-3))
    assert 0.08 < np.median(z[abs(r - 17.3) < 0.5]) < 0.14 and 0.6 < np.median(z[abs(r - 23) < 0.5]) < 1
    distant = (z > 3.6) & (z < 5) & (flux[:, 3] > 0)
    assert abs(np.median(flux[distant, 0] / flux[distant, 3])) < 0.03


def test_tuning_recovers_zero_points(simulator, rng):
    galaxies, true = simulator.draw_galaxies(2000, rng), np.array([0.1, 0, 0, 0, -0.05])
    galaxies = galaxies.take(galaxies.z < 2).scaled(np.exp(true))
    _, found = simulator.tuned(Known(*galaxies, np.ones(len(galaxies.z))))
    np.testing.assert_allclose(found - np.median(found), true, atol=0.02)


def test_a_users_templates_replace_the_bundled_galaxies(simulator):
    own = Simulator.of(load_filters(SDSS.filters), simulator.sky, BUNDLED, load_templates(None)[:1])
    u, _, r, *_ = own.galaxies.log_fluxes[25]
    assert len(u) == 1 and 2.5 / np.log(10) * (r - u)[0] == pytest.approx(2.7, abs=0.3)


@pytest.mark.parametrize(("filters", "top"), [(SDSS.filters, 6.5), (["jwst_f150w", "jwst_f444w"], 15)])
def test_the_default_grid_covers_what_the_filters_see(filters, top):
    assert complete(None, Recipe.build(filters=filters)).grid[1] == top
    assert complete(None, Recipe.build(filters=filters, preset="paper")).grid[1] == 3


def test_with_no_spectra_real_galaxies_get_fair_pdfs(no_spectra, sdss_test):
    estimates = no_spectra.predict(sdss_test)
    assert np.median(errors(estimates, sdss_test["z_spec"])) < 0.014
    assert 0.6 < coverage(estimates, sdss_test["z_spec"]) < 0.85
    assert "rests on simulation" in describe(no_spectra)
    assert no_spectra.manifest["oob"] == {} and no_spectra.gate_sample() is None


def test_a_dropout_is_found_far_away(no_spectra):
    flux, err = np.array([[0, 0, 90, 400, 420]]), np.full((1, 5), 8)
    assert no_spectra.predict(Photometry(no_spectra.bands, flux, err)).z_mode[0] == pytest.approx(4.7, abs=0.3)


def test_a_handful_of_spectra_fits_the_offsets(monkeypatch):
    monkeypatch.setattr(preparation, "SIMULATED_SIZE", 300)  # the offsets are fitted before the members learn
    table = bundled("sdss", "train", every=160)
    model = streampz.train(table | {"g": table["g"] + 0.15}, recipe="sdss")
    assert (model.manifest["n_train"], model.manifest["n_tuning"]) == (0, 32)
    assert model.manifest["offsets"]["g"] == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize("name", ["model", "no_spectra"])
def test_stars_and_quasars_fail_the_clean_cut_and_galaxies_pass(name, request, sdss_test):
    model = request.getfixturevalue(name)
    stars, quasars, galaxies = map(model.predict, (magnitudes(STARS), magnitudes(QUASARS), sdss_test))
    assert (stars.p_star > 0.3).all() and (quasars.p_quasar > 0.3).all()
    assert not is_clean(stars).any() and not is_clean(quasars).any()
    assert is_clean(galaxies).mean() > 0.9 and np.mean(galaxies.p_star + galaxies.p_quasar) < 0.05


def test_labelled_stars_teach_the_classifier_and_not_the_redshifts(model, rng, tmp_path):
    galaxies = pd.DataFrame(bundled("sdss", "train", every=12)).assign(SPECTYPE="GALAXY")
    odd = pd.DataFrame(magnitudes(rng.normal((19, 17.5, 17.4, 16.4, 16.4), 0.03, (300, 5))))
    pd.concat([galaxies, odd.assign(SPECTYPE="star ", z_spec=1e-4, id=-1)]).to_csv(tmp_path / "all.csv", index=False)
    taught = streampz.train(tmp_path / "all.csv", recipe="sdss")
    assert taught.manifest["n_train"] == len(galaxies)
    assert model.predict(odd).p_star.mean() < 0.3 and taught.predict(odd).p_star.mean() > 0.8


def test_inspect_draws_the_fluxes_their_fit_and_every_member(model, sdss_test):
    estimates = model.predict(sdss_test)[100:]
    fluxes, pdfs, residuals = estimates.inspect(3, Figure()).axes
    measured = fluxes.containers[0].lines[0]
    np.testing.assert_allclose(
        31.4 - 2.5 * np.log10(measured.get_ydata().astype(float)), [sdss_test[b][103] for b in "ugriz"], atol=0.02
    )
    spectrum = np.interp(measured.get_xdata(), *fluxes.lines[-1].get_data())
    np.testing.assert_allclose(spectrum[1:], measured.get_ydata()[1:].astype(float), rtol=0.25)
    assert abs(residuals.lines[0].get_ydata()).max() < 4
    assert [line.get_label() for line in pdfs.lines] == [*model.members, "combined"]


def test_inspect_names_a_galaxy_with_no_estimate(model):
    estimates = model.predict(Photometry(model.bands, np.full((1, 5), np.nan), np.ones((1, 5))))
    assert estimates.flags[0] & Flag.NO_ESTIMATE
    with pytest.raises(InputError, match="no estimate"):
        estimates.inspect()


def test_the_inspect_command_finds_a_galaxy_by_its_id(model_path, sdss_test, tmp_path):
    pd.DataFrame(sdss_test | {"id": [f"$J{n}$" for n in range(5000)]}).to_parquet(tmp_path / "in.parquet")
    arguments = "inspect", "in.parquet", "--model", model_path, "-o", "one.svg", "--id"
    assert "has no galaxy 7; its ids are in id" in run(*arguments, 7, cwd=tmp_path).stderr
    assert run(*arguments, "$J7$", cwd=tmp_path).returncode == 0
    assert "$J7$: z = 0." in (tmp_path / "one.svg").read_text()
