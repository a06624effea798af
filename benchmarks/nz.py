"""The mean redshifts of tomographic bins and their stated errors, beside RAIL's summarizers."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from benchmarks import cases, common, peers
from benchmarks.cases import Case
from benchmarks.common import SURVEYS, Row, row, take

BINS = 5
SEEDS = (0, 1, 2)


def selected_dc2(seed: int) -> Case:
    """Spectra that are brighter and redder than the catalogue, as a spectroscopic survey's are."""
    dc2 = common.table("dc2", "train")
    limit = 23.6 + 0.8 * np.clip(dc2["r"] - dc2["z"] - 0.8, -0.6, 0.8)
    chance = np.maximum(0.04, expit((limit - dc2["i"]) / 0.45))
    spectra = take(dc2, np.random.default_rng(seed).random(len(chance)) < chance)
    return Case(f"dc2 selected with seed {seed}", "dc2", SURVEYS["dc2"], spectra, common.table("dc2")).targeted({})


def equal_edges(z_mode: np.ndarray) -> np.ndarray:
    """Of bins that hold equally many galaxies, as far as ties allow."""
    inner = np.nanquantile(z_mode, np.arange(1, BINS) / BINS).astype(np.float32)
    return np.unique([-np.inf, *inner, np.inf])


def biases(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's bias and its stated error, both over 1 + z."""
    estimates = case.model().predict(case.test)
    edges = equal_edges(estimates.z_mode)
    stack, bins = estimates.stack(edges), np.digitize(estimates.z_mode, edges)
    true = np.array([case.test["z_spec"][bins == number].mean() for number in range(1, len(edges))])
    return (stack.z_mean - true) / (1 + true), stack.z_mean_err / (1 + true)


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def summarizers(case: Case) -> Iterator[tuple[str, tuple[np.ndarray, np.ndarray]]]:
    """The same of RAIL's summarizers, in bins of FlexZBoost's mode."""
    peer = peers.Peer("FlexZBoost", case.survey, training=case.training)
    pdfs, z = peer.pdfs(case.test), np.linspace(*case.setup.grid)
    z_mode = z[pdfs.argmax(1)]
    bins = np.digitize(z_mode, equal_edges(z_mode))
    true = np.array([case.test["z_spec"][bins == number].mean() for number in np.unique(bins)])
    for name, found in peer.summarize(case.training, case.test, {"z": z, "pdfs": pdfs, "bin": bins}).items():
        means, errors = np.transpose(found)
        yield name, ((means - true) / (1 + true), errors / (1 + true))


def accuracy(seeds: tuple[int, ...]) -> Iterator[Row]:
    found: dict[str, list] = {}
    for case in map(selected_dc2, seeds):
        for name, own in ("streampz", biases(case)), *summarizers(case):
            found.setdefault(name, []).append(own)
        yield row(f"{case.name}: rms bias", rms(found["streampz"][-1][0]), at_most=0.004)
    for name, runs in found.items():
        bias, error = np.hstack(runs)
        yield row(f"dc2 selected, {name}: rms bias", rms(bias), at_most=0.004 if name == "streampz" else None)
        yield row(f"dc2 selected, {name}: mean stated error", error.mean())
        yield row(f"dc2 selected, {name}: bins within two errors", np.mean(abs(bias) < 2 * error))


def honesty() -> Iterator[Row]:
    same_sky = [
        Case(f"{name}, its own sky", name, SURVEYS[name], common.table(name, "train"), common.table(name))
        for name in ("dc2", "deep2", "sdss_lrg", "sdss_mgs")
    ]
    found = {case.name: biases(case) for case in (*cases.other_sky(), *cases.fainter(), *cases.no_spectra(), *same_sky)}
    for name, (bias, error) in found.items():
        yield row(f"{name}: mean stated error", error.mean(), peer="rms bias", ratio=error.mean() / rms(bias))
    bias, error = np.hstack(list(found.values()))
    yield row(f"all {len(bias)} bins: within two errors", np.mean(abs(bias) < 2 * error), at_least=0.9)
    yield row("all: mean stated error", error.mean(), peer="rms bias", ratio=error.mean() / rms(bias), at_most=2)
    yield row("all: stated error over bias, as 1 / rms(bias / error)", 1 / rms(bias / error), at_most=2)


def cost(rows: int) -> Row:
    table = common.table("dc2", rows=rows)
    with tempfile.TemporaryDirectory() as folder:
        catalog, results, *others = (Path(folder, f"{name}.parquet") for name in ("in", "out", "nz", "means", "drawn"))
        pq.write_table(pa.table(table), catalog)
        command = [sys.executable, "-m", "streampz", "predict", catalog, "--model", common.model("dc2"), "-o", results]
        with_errors = ["--nz", others[0], "--bins", "0.2,0.5,0.8,1.1,1.5,3", "--means", others[1]]
        plain, stacked = (
            common.seconds(partial(subprocess.run, line, check=True, capture_output=True), 3, time.perf_counter)
            for line in (command, [*command, *with_errors, "--realisations", others[2]])
        )
    return row(
        "predict --nz with errors", rows / stacked, "galaxies/s", peer="plain", ratio=plain / stacked, at_least=0.8
    )


def run(quick: bool = False) -> list[Row]:
    if quick:
        return [*accuracy(SEEDS[:1]), cost(20_000)]
    return [*accuracy(SEEDS), *honesty(), cost(2_000_000)]


if __name__ == "__main__":
    common.main(run)
