import pytest

from tests.deploy.cluster import Namespace, control_plane


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as env:
        yield env


@pytest.fixture
def namespace(cluster):
    return Namespace(cluster)
