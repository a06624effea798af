import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streampz.evaluation.screening import auc, cuts, reliability


@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_auc_matches_scikit_learn_with_and_without_ties(levels):
    rng = np.random.default_rng(levels)
    risk = rng.integers(levels, size=500) / levels
    is_outlier = rng.random(500) < 0.1 + risk / 2
    assert auc(risk, is_outlier) == pytest.approx(roc_auc_score(is_outlier, risk))


@pytest.mark.parametrize("kind", [True, False])
def test_auc_is_undefined_with_one_kind_of_galaxy(kind):
    assert auc(np.arange(3), np.full(3, kind)) is None


def test_a_true_probability_is_reliable_and_a_doubled_one_is_not():
    rng = np.random.default_rng(0)
    p = np.r_[0, 1, rng.random(50_000) ** 3]
    is_outlier = rng.random(len(p)) < p

    def worst_gap(bins):
        assert sum(found["n"] for found in bins) == len(p)
        return max(abs(found["observed"] - found["predicted"]) for found in bins)

    assert worst_gap(reliability(p, is_outlier)) < 0.02
    assert worst_gap(reliability(np.minimum(2 * p, 1), is_outlier)) > 0.2


def test_cuts_keep_the_lowest_p_outlier_or_equally_many_of_the_highest_z_conf():
    rank = np.arange(100) / 100
    dz = np.select([rank < 0.6, rank < 0.8], [0.01, -0.07], 0.3)
    found = {(cut["by"], cut["kept"]): cut for cut in cuts(dz, p_outlier=rank, z_conf=rank)}
    assert [cut["n"] for cut in found.values()] == [83, 83, 72, 72, 56, 56]
    good, bad = found["p_outlier", 0.83], found["z_conf", 0.83]
    assert (good["threshold"], good["out_0.1"], good["out_0.05"]) == pytest.approx((0.82, 3 / 83, 23 / 83))
    assert (bad["threshold"], bad["out_0.1"]) == pytest.approx((0.17, 20 / 83))
    assert (found["p_outlier", 0.56]["mean_abs"], found["p_outlier", 0.56]["sigma_abs"]) == pytest.approx((0.01, 0))
