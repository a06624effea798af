"""A new install's first `streampz predict`, which compiles every kernel, against release 0.1.0's."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import common
from streampz.data import sample

RELEASE, RELEASE_COMMIT = "0.1.0", "7f7370b"
SAMPLE = "sdss"


def release() -> Path:
    """Its sources, from this clone's history. They run on the same libraries as today's."""
    folder = common.CACHE / f"streampz-{RELEASE}"
    if not folder.exists():
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            subprocess.run(["git", "archive", "-o", archive.name, RELEASE_COMMIT], cwd=common.ROOT, check=True)
            shutil.unpack_archive(archive.name, folder)
    return folder


def command_seconds(sources: Path, kernels: Path, *arguments: object) -> float:
    """The elapsed time of a command of the streampz in `sources`, whose cache is in `kernels`."""
    command = [sys.executable, "-m", "streampz", *map(str, arguments)]
    variables = os.environ | {"PYTHONPATH": str(sources), "NUMBA_CACHE_DIR": str(kernels)}
    start = time.perf_counter()
    finished = subprocess.run(command, cwd=sources, env=variables, capture_output=True, text=True)
    if finished.returncode:
        raise SystemExit(finished.stderr)
    return time.perf_counter() - start


def default_model(sources: Path) -> Path:
    """Each release serves a model of its own, with all the fields that it has."""
    path = common.CACHE / "models" / f"{SAMPLE}-{common.source_digest(sources / 'streampz')}.spz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as kernels:
            command_seconds(sources, Path(kernels), "train", sample(SAMPLE, "train"), "--recipe", SAMPLE, "-o", path)
    return path


def first_and_second(sources: Path, model: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        arguments = "predict", sample(SAMPLE, "test"), "--model", model, "-o", folder / "results.parquet"
        return [command_seconds(sources, folder, *arguments) for _ in range(2)]


def run(quick: bool = False) -> list[common.Row]:
    installs = [(sources, default_model(sources)) for sources in (common.ROOT, release())]
    rounds = [[first_and_second(*install) for install in installs] for _ in range(1 if quick else 3)]
    (first, second), (first_before, second_before) = np.min(rounds, axis=0)
    peer = f"release {RELEASE}"
    return [
        common.row("first predict, compiling", first, "s", peer=peer, ratio=first / first_before, at_most=0.5),
        common.row("second predict", second, "s", peer=peer, ratio=second / second_before),
    ]


if __name__ == "__main__":
    common.main(run)
