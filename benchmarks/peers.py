"""The peers: trained once, then run on one thread in an environment of their own.

`python -m benchmarks.peers` fills the cache ahead of a run.
"""

import ast
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import common

CODE = Path(__file__).parent / "peer_env"
FORESTS = ("forest", "smoothed forest")
FASTEST = ("GPz", *FORESTS)
ALL = (*FASTEST, "FlexZBoost", "kNN", "BPZ", "TPZ")
# RAIL's own for DC2. Elsewhere a band's depth is its 99.9th percentile in the training set.
DEPTHS = {"dc2": (27.79, 29.04, 29.06, 28.62, 27.98, 27.05)}
# The last keeps FlexZBoost's joblib in one process.
THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
TIMED = "CPU seconds: "  # starts the line in which a peer reports a run, among all that RAIL prints

Timer = Callable[[], float]  # does some work, and gives its CPU seconds


@cache
def python() -> Path:
    """The interpreter of the environment that STREAMPZ_PEERS names, or of one made from PyPI."""
    if "STREAMPZ_PEERS" in os.environ:
        return Path(os.environ["STREAMPZ_PEERS"]).absolute() / "bin" / "python"
    requirements = CODE / "requirements.txt"
    home = common.CACHE / f"env-{common.digest(requirements.read_text())}"
    if not (home / "installed").exists():
        print(f"installing the peers in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "python", "-m", "pip", "install", "-q", "-r", requirements], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


@cache
def installed() -> str:
    """The names and versions of the packages in the peers' environment."""
    listing = "import importlib.metadata as m; print(sorted((d.name, d.version) for d in m.distributions()))"
    return subprocess.run([python(), "-I", "-c", listing], check=True, capture_output=True, text=True).stdout


def detected(mag: np.ndarray) -> np.ndarray:
    return (mag > 0) & (mag < 35)


class Peer:
    """One peer, trained on a survey's training split or on other `training` galaxies. `afresh` ignores the cache."""

    def __init__(
        self,
        name: str,
        survey: str,
        setup: common.Survey | None = None,
        training: common.Table | None = None,
        afresh: bool = False,
    ) -> None:
        self.survey, self.setup = survey, setup or common.SURVEYS[survey]
        training = training or common.table(survey, "train")
        mags = [training[band].astype(float) for band in self.setup.bands]
        depths = DEPTHS.get(survey) or [np.quantile(mag[detected(mag)], 0.999) for mag in mags]
        z_min, z_max, points = self.setup.grid
        grid = float(z_min), float(z_max), points
        job = json.dumps({"peer": name, "grid": grid, "depths": dict(zip(self.setup.bands, depths, strict=True))})
        code = ast.dump(ast.parse((CODE / ("forest.py" if name in FORESTS else "stages.py")).read_text()))
        key = common.digest(job, code, installed(), repr(self.setup.curves), common.table_digest(training))
        self.folder = common.CACHE / "peers" / f"{survey}-{name.replace(' ', '-')}-{key}"
        receipt = self.folder / "training-seconds"
        if afresh or not receipt.exists():
            print(f"training {name} on {survey}", file=sys.stderr)
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "job.json").write_text(job)
            if name == "BPZ":
                self._write_filters()
            with self._started("train", training) as train:
                receipt.write_text(str(train()))
        self.training_s = float(receipt.read_text())

    def timer(self, columns: common.Table) -> AbstractContextManager[Timer]:
        """Each call of it takes the CPU time from `columns` in memory to PDFs on the grid."""
        return self._started("time", common.without_redshifts(columns))

    def pdfs(self, test: common.Table | None = None) -> np.ndarray:
        """The PDFs of `test`, by default the survey's test split. They are cached."""
        columns = common.without_redshifts(test or common.table(self.survey))
        path = self.folder / f"pdfs-{common.table_digest(columns)}.npy"
        if not path.exists():
            with self._started("predict", columns) as predict:
                predict()
            (self.folder / "pdfs.npy").replace(path)
        return np.load(path)

    def summarize(self, spectra: common.Table, catalog: common.Table, pdfs: common.Table) -> dict[str, list]:
        """By RAIL's summarizer, each bin's mean redshift and its error."""
        with tempfile.TemporaryDirectory() as exchange:
            np.savez(Path(exchange, "spectra.npz"), **self._inputs(spectra))
            np.savez(Path(exchange, "catalog.npz"), **self._inputs(common.without_redshifts(catalog)))
            np.savez(Path(exchange, "pdfs.npz"), **pdfs)
            with _process(["benchmarks.peer_env.summarizers", exchange], Path(exchange)) as process:
                process.communicate()
            return json.loads(Path(exchange, "means.json").read_text())

    def _write_filters(self) -> None:
        from speclite.filters import load_filter

        (self.folder / "FILTER").mkdir(exist_ok=True)
        for band, name in zip(self.setup.bands, self.setup.filters, strict=True):
            if Path(name).is_file():
                curve = np.loadtxt(name)
            else:
                response = load_filter(name)
                curve = np.c_[response.wavelength, response.response]
            np.savetxt(self.folder / "FILTER" / f"{band}.res", curve)

    def _inputs(self, columns: common.Table) -> common.Table:
        """The peers know one sentinel, 99, and need a positive error beside it."""
        inputs = {"z_spec": columns["z_spec"].astype(float)} if "z_spec" in columns else {}
        for band in self.setup.bands:
            mag, err = columns[band].astype(float), columns[f"{band}_err"].astype(float)
            inputs[band] = np.where(detected(mag), mag, 99.0)
            inputs[f"{band}_err"] = np.where(np.isfinite(err) & (err > 0), err, 1.0)
        return inputs

    @contextmanager
    def _started(self, action: str, columns: common.Table) -> Iterator[Timer]:
        def run() -> float:
            print(file=process.stdin, flush=True)
            return float(next(line for line in process.stdout if line.startswith(TIMED)).removeprefix(TIMED))

        with tempfile.NamedTemporaryFile(suffix=".npz") as table:
            np.savez(table.name, **self._inputs(columns))
            with _process(["benchmarks.peer_env", action, table.name], self.folder) as process:
                yield run


@contextmanager
def _process(arguments: list[str], folder: Path) -> Iterator[subprocess.Popen]:
    # Without OPENBLAS_* overrides, OpenBLAS picks its fastest kernels for this processor.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment |= dict.fromkeys(THREAD_LIMITS, "1") | {"PYTHONPATH": str(common.ROOT)}
    with tempfile.TemporaryFile("w+") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        process = subprocess.Popen([python(), "-m", *arguments], cwd=folder, env=environment, text=True, **streams)
        try:
            with process:
                yield process
        finally:
            if process.returncode:
                log.seek(0)
                raise RuntimeError(f"{' '.join(arguments)} failed in {folder}:\n{log.read()[-3000:]}")


def fill() -> None:
    for name in ALL:
        for survey in common.SURVEYS.keys() - {"sdss_mix"}:  # which serves only to time training
            Peer(name, survey).pdfs()


if __name__ == "__main__":
    fill()
