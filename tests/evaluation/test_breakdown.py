import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streampz.evaluation.breakdown import MOST_BINS, breakdown
from streampz.evaluation.metrics import Outcomes


def with_errors(dz):
    zero = np.zeros(len(dz))
    return Outcomes(zero, np.asarray(dz), zero, zero, zero, zero)


def test_each_bin_is_scored_alone_and_unknown_values_come_last():
    bins = breakdown(with_errors([0.01, 0.03, 0.2, -0.05]), np.array([18.2, 18.9, 24.5, np.nan]))
    assert [(found["low"], found["high"], found["n"]) for found in bins] == [(18, 19, 2), (24, 25, 1), (None, None, 1)]
    assert [found["bias"] for found in bins] == pytest.approx([0.02, 0.2, -0.05])


def test_bins_can_follow_another_quantity_and_still_hold_every_value():
    bins = breakdown(with_errors(np.zeros(3)), np.array([0.01, 0.55, 2.93]), like=np.linspace(0.3, 1.2, 100))
    assert [(found["low"], found["high"]) for found in bins] == [(0, 0.4), (0.5, 0.6), (1.1, 3)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(0, 3000).map(lambda k: k / 100) | st.floats(0, 99) | st.just(np.nan), min_size=1))
def test_every_galaxy_is_in_the_one_bin_whose_limits_hold_it(values):
    values = np.array(values)
    bins = breakdown(with_errors(np.zeros(len(values))), values)
    assert sum(found["n"] for found in bins) == len(values)
    assert len(bins) <= MOST_BINS + 3
    for found in bins:
        if found["low"] is not None:
            assert found["n"] == np.sum((values >= found["low"]) & (values < found["high"]))
