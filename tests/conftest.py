import fcntl
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import streampz
from streampz.data import sample
from streampz.photometry import Galaxies, Photometry
from streampz.profiles import extract
from tests.support import require

pytest_plugins = ["tests.brokers"]


def pytest_collection_modifyitems(items):
    """The tests on Kafka mostly wait. Started first, they do that while the others compute."""
    items.sort(key=lambda item: item.path.parent.name != "stream")


def bundled(survey, split, every=1):
    table = pq.read_table(sample(survey, split))
    return {name: table[name].to_numpy()[::every].copy() for name in table.column_names}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The file of a model, which the first of the test processes to ask for it trains."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder

    def path(name, *arguments, **options):
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / f"{name}.spz").exists():
                streampz.train(*arguments, **options).save(folder / f"{name}.spz")
        return folder / f"{name}.spz"

    return path


@pytest.fixture(scope="session")
def model_path(trained):
    return trained("sdss", bundled("sdss", "train", every=3), recipe="sdss")


@pytest.fixture(scope="session")
def model(model_path):
    return streampz.load(model_path)


@pytest.fixture(scope="session")
def lsst_model_path(trained):
    return trained("lsst", bundled("dc2", "train", every=5), recipe="lsst")


@pytest.fixture(scope="session")
def lsst_model(lsst_model_path):
    return streampz.load(lsst_model_path)


@pytest.fixture(scope="session")
def following(trained):
    """`lsst_model`'s spectra, for their own sky."""
    return streampz.load(trained("following", bundled("dc2", "train", every=5), recipe="lsst", follow_nz=True))


def other_reduction(table, g=0.08, depth=2.0):
    """The same galaxies with g fainter by this many magnitudes, and errors `depth` times as large."""
    photometry = extract(table, tuple("ugrizy")).photometry
    gain = np.where(np.array(photometry.bands) == "g", 10 ** (-0.4 * g), 1)
    noise = np.sqrt(depth**2 - 1) * photometry.err_njy * np.random.default_rng(0).normal(size=photometry.err_njy.shape)
    other = Photometry(photometry.bands, gain * (photometry.flux_njy + noise), gain * depth * photometry.err_njy)
    return Galaxies(table["id"], other).columns()


@pytest.fixture(scope="session")
def adapted(trained):
    """`lsst_model`'s spectra, with a target from another reduction."""
    target = other_reduction(bundled("dc2", "test"))
    return streampz.load(trained("adapted", bundled("dc2", "train", every=5), recipe="lsst", target=target))


@pytest.fixture
def sdss_test():
    return bundled("sdss", "test")


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("STREAMPZ_TEST_DATA", "")
    require(folder and Path(folder).is_dir(), "STREAMPZ_TEST_DATA does not name the folder of survey data")
    return Path(folder)


@pytest.fixture
def web(tmp_path):
    """A web server of the files in `.folder`."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    (folder := tmp_path / "web").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
