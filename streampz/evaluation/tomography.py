"""Each tomographic bin's N(z) and mean redshift, against the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from streampz.estimates import Estimates
from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes
from streampz.evaluation.weighted import Weight
from streampz.kernels.buffers import Array
from streampz.nz import Stack

# The LSST DESC Science Requirements Document (arXiv:1809.01669) parts lensing sources into five equal bins,
# and for the first year wants each one's mean redshift to this share of 1 + z.
BINS, REQUIREMENT = 5, 0.002
SURE = 2  # standard errors by which a bin must meet or miss the requirement
EDGE_STEP = 0.001


def equal_edges(z_mode: Array, weight: Weight) -> list[float]:
    """Round edges that part the galaxies' weight about equally, and hold them all."""
    inner = weighted.quantiles(z_mode, np.arange(1, BINS) / BINS, weight)
    lowest = max(np.round(z_mode.min() / EDGE_STEP) - 1, 0)
    highest = np.round(z_mode.max() / EDGE_STEP) + 1
    steps = np.unique([lowest, *np.round(inner / EDGE_STEP), highest])
    return (steps * EDGE_STEP).round(3).tolist()


@dataclass(frozen=True)
class Tomography:
    edges: Sequence[float]  # of z_mode
    stack: Stack
    outcomes: list[Outcomes]  # of each bin

    @classmethod
    def of(cls, blocks: Iterable[tuple[Estimates, Weight]], outcomes: Outcomes, edges: Sequence[float]) -> Self:
        """`blocks` are the estimates that gave `outcomes`."""
        stack: Any = sum(estimates.stack(edges, weights=weight) for estimates, weight in blocks)
        index = np.digitize(outcomes.z_mode, np.array(edges, np.float32)) - 1  # in single precision, as the stack does
        return cls(edges, stack, [outcomes.select(index == k) for k in range(len(edges) - 1)])

    def rows(self) -> list[dict[str, Any]]:
        """The figures of each occupied bin."""
        bins = zip(pairwise(self.edges), self.stack.z_mean, self.stack.z_mean_err, self.outcomes, strict=True)
        return [
            {"low": low, "high": high} | _against_truth(float(z_mean), float(error), outcomes)
            for (low, high), z_mean, error, outcomes in bins
            if len(outcomes.z_spec)
        ]


def _against_truth(z_mean: float, z_mean_err: float, outcomes: Outcomes) -> dict[str, Any]:
    true_mean = weighted.mean(outcomes.z_spec, outcomes.weight)
    bias = (z_mean - true_mean) / (1 + true_mean)
    bias_se = weighted.mean_error(outcomes.z_mean - outcomes.z_spec, outcomes.weight) / (1 + true_mean)
    return {
        "n": len(outcomes.z_spec),
        "true_mean": true_mean,
        "z_mean": z_mean,
        "z_mean_err": z_mean_err,
        "bias": bias,
        "bias_se": bias_se,
        "requirement": _judged(bias, bias_se, outcomes),
    }


def _judged(bias: float, bias_se: float, outcomes: Outcomes) -> str:
    if weighted.effective_count(outcomes.weight, len(outcomes.z_spec)) < weighted.FEWEST:
        return "undecided"
    if abs(bias) - SURE * bias_se > REQUIREMENT:
        return "missed"
    return "met" if abs(bias) + SURE * bias_se <= REQUIREMENT else "undecided"
