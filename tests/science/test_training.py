import logging

import numpy as np
import pytest

import streampz
from streampz import InputError
from streampz.training import Recipe
from streampz.training.members import priors
from tests.conftest import bundled
from tests.science.scores import loss

TABLE = bundled("sdss", "train", every=12)


def train_briefly(*arguments, **options):
    """For comparing models with each other. It shortens what takes as long for 400 spectra as for 4,000."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("streampz.training.preparation.FILLING", 8000)
        patch.setattr("streampz.training.classifier.EPOCHS", 2)
        patch.setattr("streampz.training.members.student.EPOCHS", 10)
        patch.setattr("streampz.training.members.teachers.MOST_EPOCHS", 1)
        patch.setattr("streampz.training.members.teachers.LEAST_STEPS_AN_EPOCH", 2)
        return streampz.train(*arguments, **options)


@pytest.fixture(scope="module")
def small():
    return train_briefly(TABLE, recipe="sdss", threads=1)


def test_the_same_seed_gives_the_same_digest_on_any_threads(small):
    assert train_briefly(TABLE, recipe="sdss", threads=3).digest == small.digest


@pytest.mark.parametrize(
    "setting",
    ["seed = 1", "follow_nz = true", f"filters = {[f'decam2014-{band}' for band in 'ugriz']}"],
    ids=lambda setting: setting.split()[0],
)
def test_each_setting_changes_the_pdfs(setting, small, sdss_test, tmp_path):
    (tmp_path / "recipe.toml").write_text(setting)
    changed = train_briefly(TABLE, recipe=tmp_path / "recipe.toml")
    assert changed.grid == small.grid and changed.manifest["fingerprint"] != small.manifest["fingerprint"]
    assert not np.array_equal(changed.predict(sdss_test).pdf, small.predict(sdss_test).pdf)


def test_the_paper_preset_has_its_three_members_and_all_seven_combinations(sdss_test):
    paper = streampz.train(TABLE, recipe="sdss", preset="paper")
    assert paper.members == ("forest", "atlas", "templates") and len(paper.template_names) == 22
    assert list(paper.manifest["importance"]) == [*"ugriz", "u-g", "g-r", "r-i", "i-z"]
    for name in paper.combinations:
        assert np.median(abs(paper.predict(sdss_test, combine=name).z_mean - sdss_test["z_spec"])) < 0.03
    assert len(paper.combinations) == 10


@pytest.mark.parametrize("grid", [(0, 1, 401), (0.01, 0.6, 119)])
def test_another_grid_barely_moves_the_answer(grid, small, sdss_test):
    ours, theirs = small.predict(sdss_test), train_briefly(TABLE, recipe="sdss", grid=grid).predict(sdss_test)
    assert np.median(abs(ours.z_median - theirs.z_median) / ours.z_std) < 0.2
    assert np.median(theirs.z_std / ours.z_std) == pytest.approx(1, abs=0.15)


def test_unusable_galaxies_are_counted_reported_and_left_out(small, sdss_test, caplog):
    bad = {name: column[:7].copy() for name, column in sdss_test.items()}
    bad["z_spec"][:6] = np.nan, np.nan, -0.1, 1.5, 2, 7
    for band in "ugri":
        bad[band][6] = np.nan
    table = {name: np.r_[bad[name], column, column[:4]] for name, column in TABLE.items()}
    with caplog.at_level(logging.WARNING):
        model = train_briefly(table, recipe="sdss")
    assert sum(model.manifest["left_out"].values()) == 11 and model.manifest["n_train"] == len(TABLE["id"])
    assert "3 training galaxies that lie off the grid" in caplog.text
    np.testing.assert_array_equal(model.predict(sdss_test).pdf, small.predict(sdss_test).pdf)


def test_bands_with_unknown_filters_train_without_templates(sdss_test):
    def renamed(table):
        names = {"g": "blue", "r": "red", "g_err": "blue_err", "r_err": "red_err", "z_spec": "z_spec"}
        return {new: table[old] for old, new in names.items()}

    model = train_briefly(renamed(TABLE), bands=["blue", "red"])
    estimates = model.predict(renamed(sdss_test))
    assert model.members == ("forest", "atlas", "network") and (estimates.template == -1).all()
    assert np.corrcoef(estimates.z_mean, sdss_test["z_spec"])[0, 1] > 0.7


def test_a_band_that_half_the_galaxies_lack_is_optional(sdss_test):
    model = train_briefly(TABLE | {"u": np.where(TABLE["id"] % 24, TABLE["u"], -99)}, recipe="sdss")
    without = model.predict({name: column for name, column in sdss_test.items() if name[0] != "u"})
    assert model.optional_bands == ("u",)
    assert np.median(without.z_std / model.predict(sdss_test).z_std) > 1


def test_a_model_knows_its_training_galaxies(small, sdss_test):
    assert small.has_seen(TABLE).all() and not small.has_seen(sdss_test).any()


def test_the_forest_finds_redshift_in_colours_rather_than_errors(lsst_model):
    importance = lsst_model.manifest["importance"]
    assert "-" in max(importance, key=importance.get)
    assert importance["r-z"] > 1.1 > importance["i_err"]


def test_the_default_is_the_better_of_bmc_and_hb_out_of_bag(lsst_model):
    scores = lsst_model.manifest["oob"]
    assert lsst_model.default_combination == min(("bmc", "hb"), key=lambda name: scores[name]["cde_loss"])


@pytest.mark.parametrize(("name", "lowest"), [("following", 0.92), ("lsst_model", 0.85)])
def test_out_of_bag_scores_foretell_those_on_new_galaxies(name, lowest, request, dc2_test):
    """Without follow_nz they are those of other sky, which has other walls, and so may be worse."""
    model = request.getfixturevalue(name)
    for method in model.combinations:
        found = loss(model.predict(dc2_test, combine=method), dc2_test["z_spec"])
        assert lowest < model.manifest["oob"][method]["cde_loss"] / found < 1.08


def test_the_priors_fit_recovers_its_parameters(rng):
    m = rng.uniform(18, 24, 50_000)
    z = 0.4 * np.exp(0.2 * (m - 20)) * rng.gamma(1.5, size=len(m)) ** 0.5
    prior, row = priors.fit(z, m, np.ones((len(m), 1))), np.flatnonzero(priors.M == 22)[0]
    assert prior.alpha[0] == pytest.approx(2, rel=0.03)
    assert prior.scale[row, 0] == pytest.approx(0.4 * np.exp(0.4), rel=0.03)


def test_the_benitez_prior_is_normalised_and_has_its_published_scales():
    prior, z = priors.benitez(np.array([0, 1, 1, 2])), np.linspace(0, 30, 30_001)
    assert np.trapezoid(np.exp(prior.log_density(z, np.full(len(z), 24))).sum(1), z) == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(prior.scale[priors.M[:, 0] == 21][0], [0.5223, 0.4536, 0.4536, 0.1856])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"recipe": "sloan"},
            "no recipe sloan; give a TOML file or one of des, euclid, hsc, legacy, lsst, ps1, sdss, ztf",
        ),
        ({"preset": "best"}, "preset: Input should be 'default' or 'paper'"),
        ({"grid": (1, 0, 100)}, "needs 0 <= ZMIN < ZMAX"),
        ({"grid": (0, 1, 10**9)}, "16 to 4096 points"),
        ({"grid": (0.6, 1, 100)}, "none of the 417 training galaxies can be used"),
        ({"bands": ["g", "g"]}, "different names"),
        ({"bands": ["g", "r"], "filters": ["sdss2010-g"]}, "the 2 bands g,r have 1 filters"),
        ({"bands": ["g", "r"], "filters": ["sdss2010-g", "red"]}, "filter red is neither a file nor a name such as"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        streampz.train(TABLE, **settings)


def test_an_unknown_key_in_a_recipe_is_refused(tmp_path):
    (tmp_path / "recipe.toml").write_text("trees = 5")
    with pytest.raises(InputError, match="unknown key 'trees'"):
        Recipe.build(tmp_path / "recipe.toml")


def test_a_recipe_keeps_its_filters_for_a_subset_of_its_bands():
    assert Recipe.build("lsst", bands="g,r,z").filters == ("lsst2023-g", "lsst2023-r", "lsst2023-z")


def test_weights_steer_the_members_and_the_scores(small, sdss_test):
    far = TABLE["z_spec"] > np.median(TABLE["z_spec"])
    weighted = train_briefly(TABLE | {"w": np.where(far, 1, 0.02)}, recipe="sdss", weight_column="w")
    for name in "forest", "atlas", "network", None:
        before, after = (own.predict(sdss_test, combine=name).z_mean.mean() for own in (small, weighted))
        assert after > before + 0.005
    assert weighted.gate_sample().weight.std() > 0.5
    assert weighted.manifest["fingerprint"] != small.manifest["fingerprint"]


def test_a_target_with_no_rows_is_refused():
    table = bundled("sdss", "train", every=50)
    with pytest.raises(InputError, match="a target needs 100 galaxies"):
        streampz.train(table, target=table, target_where="r < 0")


def test_an_unknown_option_is_answered_with_those_that_train_takes():
    with pytest.raises(InputError, match="unknown option hosts") as raised:
        streampz.train(recipe="sdss", hosts={"limit_mag": 19})
    offered = str(raised.value).partition(" are ")[2].split(", ")
    assert "hosts" not in offered and {"target_where", "seed", "profile"} <= set(offered)


@pytest.mark.parametrize("content", [b"", b"text", b"PK\x03\x04", b"PK\x05\x06" + bytes(18)])
def test_a_file_that_is_no_population_is_refused_by_name(tmp_path, content):
    (path := tmp_path / "mine.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"mine\.npz is not a population"):
        streampz.train(recipe="sdss", population=path)
