import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from streampz import hosts
from streampz.errors import ArtifactError, InputError
from streampz.hosts.watching import IndexWatch
from streampz.model import Model
from streampz.registry import Follower, Registry
from streampz.registry.publishing import publish, rollback
from streampz.registry.store import open_store
from tests.alerts.samples import sources
from tests.brokers import wait_until
from tests.registry.test_channels import damage

INTERVAL_S = 0.05


def serves(follower, model):
    wait_until(lambda: follower.model.digest == model.digest and not follower.stale, "the swap")


def keeps(follower, model):
    failures = follower.failures
    wait_until(lambda: follower.failures >= failures + 2, "two failed looks")
    assert (follower.model.digest, follower.stale) == (model.digest, True)


def test_a_follower_takes_each_release_and_each_rollback(registry, clones):
    publish(registry, "live", clones[0])
    with Follower(f"{registry.url}#live", INTERVAL_S) as follower:
        publish(registry, "live", clones[1])
        serves(follower, clones[1])
        rollback(registry, "live")
        serves(follower, clones[0])
        assert follower.failures == 0


def test_the_old_model_serves_until_the_new_is_warm(folder, clones, monkeypatch):
    publish(folder, "live", clones[0])
    warming, done = threading.Event(), threading.Event()
    with Follower(f"{folder.url}#live", INTERVAL_S) as follower:
        monkeypatch.setattr(Model, "warm", lambda _: (warming.set(), done.wait(60)))
        publish(folder, "live", clones[1])
        assert warming.wait(60)
        assert follower.model.digest == clones[0].digest
        done.set()
        serves(follower, clones[1])


def test_a_corrupt_release_leaves_the_model_before_serving_until_it_is_repaired(registry, clones):
    old, new, *_ = clones
    publish(registry, "live", old)
    publish(registry, "live", new)
    damage(registry, new)
    with Follower(f"{registry.url}#live", INTERVAL_S) as follower:
        keeps(follower, old)
        publish(registry, "live", new)
        serves(follower, new)


def test_a_follower_that_starts_on_a_damaged_release_file_serves_the_one_before(folder, clones):
    publish(folder, "live", clones[0])
    folder.store.write("channels/live/00000002.json", b"")
    with Follower(f"{folder.url}#live", INTERVAL_S) as follower:
        keeps(follower, clones[0])
        publish(folder, "live", clones[1], force=True)
        serves(follower, clones[1])


def test_a_follower_does_not_start_without_any_sound_model(folder, model):
    publish(folder, "live", model)
    damage(folder, model)
    with pytest.raises(ArtifactError, match="truncated"):
        Follower(f"{folder.url}#live", INTERVAL_S)


def test_a_registry_that_vanishes_leaves_the_old_model_serving(folder, model, tmp_path):
    publish(folder, "live", model)
    with Follower(f"{folder.url}#live", INTERVAL_S) as follower:
        away = Path(folder.url).rename(tmp_path / "away")
        keeps(follower, model)
        away.rename(folder.url)
        serves(follower, model)


def test_an_s3_server_that_falls_silent_leaves_the_old_model_serving(s3_server, s3_url, model, monkeypatch, caplog):
    publish(Registry(s3_url), "live", model)
    with Follower(f"{s3_url}#live", INTERVAL_S) as follower:
        monkeypatch.setattr("streampz.registry.store.LISTING_TIMEOUT_S", 0.5)
        s3_server.process.send_signal(signal.SIGSTOP)
        try:
            keeps(follower, model)
        finally:
            s3_server.process.send_signal(signal.SIGCONT)
        serves(follower, model)
    assert "does not answer" in caplog.text


def refuse(model):
    raise InputError("not this one")


@pytest.mark.parametrize("accept", [refuse, lambda model: False])
def test_a_model_that_the_worker_refuses_is_not_swapped_in(folder, clones, accept):
    publish(folder, "live", clones[0])
    with Follower(f"{folder.url}#live", INTERVAL_S, accept) as follower:
        publish(folder, "live", clones[1])
        keeps(follower, clones[0])


def test_a_file_is_loaded_once_with_no_thread(model, model_path):
    before = set(threading.enumerate())
    with Follower(model_path, INTERVAL_S) as follower:
        assert follower.model.digest == model.digest
        assert set(threading.enumerate()) <= before


def test_following_a_folder_imports_neither_fsspec_nor_the_gate(folder, model):
    publish(folder, "live", model)
    code = "import sys; from streampz import registry; registry.Follower(sys.argv[1], 9); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, f"{folder.url}#live"], text=True).split()
    assert "streampz.model" in modules
    assert not {"fsspec", "streampz.evaluation", "streampz.training", "sklearn"} & set(modules)


def test_a_host_index_is_followed_in_an_object_store(s3_url, tmp_path):
    def upload(ra):
        index = hosts.build([sources(ra, 0)], tmp_path / "deep.hosts")
        open_store(s3_url).write("deep.hosts", index.path.read_bytes())
        return index.digest

    first, watch = upload(10), IndexWatch([f"{s3_url}/deep.hosts"])
    assert watch.layers.digest == first
    second = upload(20)
    watch.look(lambda _: None)
    assert watch.layers.digest == second != first
