import numpy as np
import pytest

from streampz import profiles
from tests.conftest import bundled


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def dc2_test():
    return bundled("dc2", "test")


@pytest.fixture(scope="session")
def ensemble(lsst_model):
    return lsst_model._contents.ensemble


@pytest.fixture(scope="session")
def galaxies(lsst_model):
    """An odd number of galaxies, with dropouts and missing bands among them."""
    table = bundled("dc2", "test", every=25)
    table["g"][::7] = table["y"][::11] = np.nan
    return profiles.extract(table, lsst_model.bands)


@pytest.fixture(scope="session")
def inputs(ensemble, galaxies):
    return ensemble.survey.inputs(galaxies.photometry.flux_njy, galaxies.photometry.err_njy)
