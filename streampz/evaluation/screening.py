"""How well p_outlier finds the outliers, and whether it is a probability."""

from typing import Any

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.weighted import Weight
from streampz.fields import OUTLIER_LIMIT
from streampz.kernels.buffers import Array

KEPT = (0.83, 0.72, 0.56)  # the shares in the paper's Tables 5 to 7
STRICT_LIMIT = 0.05  # Table 7's
PROBABILITY_EDGES = (0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 1)


def screening(dz: Array, p_outlier: Array, z_conf: Array, weight: Weight = None) -> dict[str, Any]:
    """Compare p_outlier with zConf, given each galaxy's error `dz` in units of 1 + z."""
    is_outlier = np.abs(dz) > OUTLIER_LIMIT
    return {
        "rate": weighted.mean(is_outlier, weight),
        "mean_p_outlier": weighted.mean(p_outlier, weight),
        "auc": auc(p_outlier, is_outlier, weight),
        "auc_z_conf": auc(-z_conf, is_outlier, weight),
        "reliability": reliability(p_outlier, is_outlier, weight),
        "cuts": cuts(dz, p_outlier, z_conf, weight),
    }


def auc(risk: Array, is_outlier: Array, weight: Weight = None) -> float | None:
    """The chance that an outlier has a higher `risk` than another galaxy, ties counting half. It needs both kinds."""
    others, outliers = risk[~is_outlier], risk[is_outlier]
    if not len(others) or not len(outliers):
        return None
    order = np.argsort(others)
    shares = np.r_[0, weighted.shares(weighted.of_rows(weight, ~is_outlier), order)]
    below, up_to = (shares[np.searchsorted(others[order], outliers, side)] for side in ("left", "right"))
    return weighted.mean((below + up_to) / 2, weighted.of_rows(weight, is_outlier))


def reliability(p_outlier: Array, is_outlier: Array, weight: Weight = None) -> list[dict[str, float]]:
    """The predicted and observed outlier rates in each occupied bin of p_outlier."""
    bins = np.digitize(p_outlier, PROBABILITY_EDGES[1:-1])
    scored = []
    for k in np.unique(bins):
        rows = bins == k
        own_weight = weighted.of_rows(weight, rows)
        scored.append(
            {
                "low": PROBABILITY_EDGES[k],
                "high": PROBABILITY_EDGES[k + 1],
                "n": int(rows.sum()),
                "predicted": weighted.mean(p_outlier[rows], own_weight),
                "observed": weighted.mean(is_outlier[rows], own_weight),
            }
        )
    return scored


def cuts(dz: Array, p_outlier: Array, z_conf: Array, weight: Weight = None) -> list[dict[str, Any]]:
    """Tables 5 to 7: the errors left in equal shares of the galaxies, chosen by p_outlier or by zConf."""
    rankings = {
        "p_outlier": (p_outlier, np.argsort(p_outlier, kind="stable")),
        "z_conf": (z_conf, np.argsort(-z_conf, kind="stable")),
    }
    rows = []
    for share in KEPT:
        for name, (values, order) in rankings.items():
            kept = order[: 1 + np.abs(weighted.shares(weight, order) - share).argmin()]
            error, kept_weight = np.abs(dz[kept]), weighted.of_rows(weight, kept)
            rows.append(
                {
                    "by": name,
                    "kept": share,
                    "n": len(kept),
                    "threshold": float(values[kept[-1]]),
                    "mean_abs": weighted.mean(error, kept_weight),
                    "sigma_abs": weighted.std(error, kept_weight),
                    "out_0.1": weighted.mean(error > OUTLIER_LIMIT, kept_weight),
                    "out_0.05": weighted.mean(error > STRICT_LIMIT, kept_weight),
                }
            )
    return rows
