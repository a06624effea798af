import pytest

from tests.conftest import bundled


def in_rail_columns(table):
    columns = {"object_id": table["id"], "redshift": table["z_spec"]}
    for band in "ugrizy":
        columns |= {f"mag_{band}_lsst": table[band], f"mag_err_{band}_lsst": table[f"{band}_err"]}
    return columns


@pytest.fixture
def galaxies():
    return in_rail_columns(bundled("dc2", "test", every=10))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """RAIL's stages write where they run."""
    monkeypatch.chdir(tmp_path)
