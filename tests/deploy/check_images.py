"""Checks on the built images. deploy/check-images builds them and runs this file; a plain `pytest` does not."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import msgpack
import numpy as np
import pytest

import streampz
from streampz import catalogs
from streampz.data import sample
from tests.brokers import command_line, free_port, wait_until
from tests.deploy.programs import get, program, run, running
from tests.stream.support import batch, galaxy, succeeds

USER = "10001"
READ_ONLY_ROOT = """
root=$1 registry=$2 user=$3 && shift 3
mount --bind "$root" "$root" && mount -o remount,bind,ro "$root"
mount -t tmpfs -o size=256m tmpfs "$root/tmp"
mount --rbind /dev "$root/dev" && mount --rbind /proc "$root/proc" && mount --bind "$registry" "$root/registry"
exec chroot --userspec "$user" "$root" "$@"
"""


class Container:
    """An image's entry point, with the image's own user and variables, on a read-only root."""

    def __init__(self, name, registry):
        self.root, self.registry = Path(run("buildah", "mount", name).stdout.strip()), registry
        self.config = json.loads(run("buildah", "inspect", name).stdout)["OCIv1"]["config"]
        self.env = dict(variable.split("=", 1) for variable in self.config["Env"])

    def command(self, *arguments, entrypoint=None):
        confined = "unshare", "--mount", "sh", "-ec", READ_ONLY_ROOT, "sh", self.root, self.registry
        return [*confined, self.config["User"], *(entrypoint or self.config["Entrypoint"]), *arguments]


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """A registry that the training image has published to."""
    folder = tmp_path_factory.mktemp("registry")
    os.chown(folder, int(USER), int(USER))
    shutil.copy(sample("sdss", "train"), folder / "spectra.parquet")
    training = Container("training", folder)
    options = command_line(recipe="sdss", registry="/registry", channel="live")
    print(run(*training.command("retrain", "/registry/spectra.parquet", *options), env=training.env).stdout)
    return folder


@pytest.mark.parametrize("image", ["worker", "training"])
def test_it_runs_as_its_own_user_and_has_no_compiler(image):
    assert run("buildah", "run", image, "id", "-u").stdout.strip() == USER
    found = run(
        "buildah", "run", image, "sh", "-c", "for p in cc gcc clang as pip; do command -v $p; done", check=False
    )
    assert (found.stdout, found.returncode) == ("", 127)


@pytest.mark.parametrize(("image", "present"), [("worker", False), ("training", True)])
def test_only_the_training_image_has_training_libraries(image, present):
    libraries = "sklearn", "healpy", "speclite", "matplotlib", "astropy", "h5py"
    code = "import importlib.util, sys; print(*(bool(importlib.util.find_spec(name)) for name in sys.argv[1:]))"
    assert run("buildah", "run", image, "python", "-c", code, *libraries).stdout.split() == [str(present)] * 6


def test_the_worker_image_can_import_what_alerts_and_object_stores_need():
    run("buildah", "run", "worker", "streampz", "serve", "--help")
    code = "import aiohttp, s3fs, streampz.alerts, streampz.hosts.watching"
    run("buildah", "run", "--env", "NUMBA_CACHE_DIR=/tmp/kernels", "worker", "python", "-c", code)


@pytest.mark.parametrize("words", [["list"], ["show"], ["rollback", "--to=1"]])
def test_the_worker_image_can_inspect_and_roll_back_a_channel(registry, words):
    worker = Container("worker", registry)
    done = run(*worker.command("model", *words, "--registry=/registry", "--channel=live"), env=worker.env)
    assert streampz.load(f"{registry}#live").digest in done.stdout


@pytest.mark.parametrize(("cpu", "family"), [(None, None), ("Nehalem", "generic"), ("Haswell-noTSX", "x86-64-v3")])
def test_the_worker_serves_galaxies_on_a_read_only_root_and_compiles_nothing(kafka, registry, tmp_path, cpu, family):
    container, entrypoint = Container("worker", registry), None
    if cpu:
        shutil.copy(program("qemu-x86_64-static"), registry / "qemu")
        entrypoint = "/registry/qemu", "-cpu", cpu, "/opt/streampz/bin/python", "/usr/local/bin/streampz"
    port, topics = free_port(), {name: kafka.topic() for name in ("input", "output", "dead_letter")}
    options = command_line(model="/registry#live", brokers=kafka.address, http_port=port, connect_timeout=120, **topics)
    command = container.command(*container.config["Cmd"], *options, entrypoint=entrypoint)
    succeeds("feed", sample("sdss", "test"), brokers=kafka.address, topic=topics["input"], batch=500)
    kafka.produce(topics["input"], [galaxy(), batch(3), batch(3000)])

    start = time.monotonic()
    with running(*command, env=container.env | {"NUMBA_DEBUG_CACHE": "1"}, log=tmp_path / "log") as worker:
        wait_until(lambda: worker.poll() is not None or get(port, "/readyz"), "the worker", 600)
        assert worker.poll() is None
        print(f"ready in {time.monotonic() - start:.1f} s")
        results = [msgpack.unpackb(record.value) for record in kafka.consume(topics["output"], 13, 600)]
        assert f"Uid:\t{USER}\t{USER}" in Path(f"/proc/{worker.pid}/status").read_text()
        (cache,) = Path(f"/proc/{worker.pid}/root/tmp").glob("kernels-*")
        assert not family or next(cache.rglob("*.nbi")).read_bytes().count(family.encode())
        worker.terminate()
        assert worker.wait(45) == 0

    log = (tmp_path / "log").read_text()
    assert re.findall(r"data saved to (.*)", log) == []
    assert "data loaded" in log
    expected = streampz.load(f"{registry}#live").predict(catalogs.read(sample("sdss", "test")))
    served = np.concatenate([np.frombuffer(r["z_mean"]["data"], r["z_mean"]["dtype"]) for r in results[:10]])
    print(f"z_mean differs from this machine's by {np.abs(served - expected.z_mean).max():.1e} at most")
    np.testing.assert_allclose(served, expected.z_mean, atol=1e-3)
