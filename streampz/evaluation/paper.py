"""The metrics of Carrasco Kind & Brunner (2014), Table 2, and their I-score.

They are statistics of the absolute error, so the paper's "bias" and "scatter" are not the field's.
"""

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes, Scores
from streampz.fields import OUTLIER_LIMIT
from streampz.kernels.buffers import Array


def paper_scores(outcomes: Outcomes, nz_ks: float) -> Scores:
    """Table 2's nine metrics, in its order. The point estimate is the PDF's mean, as in its Figure 10."""
    error = np.abs(outcomes.z_mean - outcomes.z_spec) / (1 + outcomes.z_spec)
    weight = outcomes.weight
    mean, sigma = weighted.mean(error, weight), weighted.std(error, weight)
    low, median, high = weighted.quantiles(error, (0.16, 0.5, 0.84), weight).tolist()
    return {
        "mean_abs": mean,
        "median_abs": median,
        "sigma_abs": sigma,
        "sigma_68": (high - low) / 2,  # The paper's is at times below its median, so it is no 68th percentile.
        "sigma_mad": weighted.median(np.abs(error - median), weight),
        "ks": nz_ks,
        "out_0.1": weighted.mean(error > OUTLIER_LIMIT, weight),
        "out_2sigma": weighted.mean(np.abs(error - mean) > 2 * sigma, weight),
        "out_3sigma": weighted.mean(np.abs(error - mean) > 3 * sigma, weight),
    }


def i_scores(table: Array) -> Array:
    """Equation 25: each method's mean standard score in `table`, (n_methods, n_metrics). Lower is better."""
    varies = np.ptp(table, axis=0) > 0
    standard = (table - table.mean(axis=0)) / np.where(varies, table.std(axis=0), np.inf)
    return standard.mean(axis=1)
