import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import streampz
from streampz.data import sample
from tests.support import require

pytest_plugins = ["tests.brokers"]


def bundled(survey, split, every=1):
    table = pq.read_table(sample(survey, split))
    return {name: table[name].to_numpy()[::every].copy() for name in table.column_names}


def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.spz"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def model():
    return streampz.train(bundled("sdss", "train", every=3), recipe="sdss")


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    return saved(model, tmp_path_factory)


@pytest.fixture(scope="session")
def lsst_model():
    return streampz.train(bundled("dc2", "train", every=5), recipe="lsst")


@pytest.fixture(scope="session")
def lsst_model_path(lsst_model, tmp_path_factory):
    return saved(lsst_model, tmp_path_factory)


@pytest.fixture
def sdss_test():
    return bundled("sdss", "test")


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("STREAMPZ_TEST_DATA", "")
    require(folder and Path(folder).is_dir(), "STREAMPZ_TEST_DATA does not name the folder of survey data")
    return Path(folder)
