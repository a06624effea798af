"""Training time: against FlexZBoost's, on every core, and on millions of spectra with a very large target."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import common
from benchmarks.common import SURVEYS, Row, row
from benchmarks.peers import Peer, detected

TARGET_FILE_ROWS = 500_000


def enlarged(survey: str, rows: int) -> common.Table:
    """The training split repeated to `rows` and scattered by its errors, since exact copies are easier to fit."""
    table, rng = common.table(survey, "train", rows), np.random.default_rng(0)
    for band in common.SURVEYS[survey].bands:
        noise = rng.normal(size=rows) * np.clip(table[f"{band}_err"], 0, 0.1)
        table[band] = np.where(detected(table[band]), table[band] + noise, table[band])
    return table | {"id": np.arange(rows), "z_spec": table["z_spec"] + rng.normal(0, 1e-4, rows)}


def against_flexzboost(survey: str) -> Iterator[Row]:
    """With a target and the simulator."""
    setup, spectra = SURVEYS[survey], common.table(survey, "train")
    target, theirs = common.without_redshifts(common.table(survey)), Peer("FlexZBoost", survey, afresh=True).training_s
    common.train(setup, common.table(survey, "train", 500), target=target)  # Imports and compilation are not training.
    start = time.perf_counter()
    cpu = common.seconds(lambda: common.train(setup, spectra, target=target), repeats=1)
    elapsed, name = time.perf_counter() - start, f"{survey}, {len(spectra['id']):,} spectra and a target"
    yield row(f"{name}: streampz", cpu, "CPU s", peer="FlexZBoost", ratio=cpu / theirs, at_most=0.5)
    yield row(f"{name}: FlexZBoost", theirs, "CPU s")
    yield row(f"{name}: cores kept busy", cpu / elapsed, f"of {os.cpu_count()}")


def command_usage(survey: str, spectra: int, target_files: int) -> resource.struct_rusage:
    """What `streampz train` uses. The target is one file under many names."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pq.write_table(pa.table(enlarged(survey, spectra)), folder / "spectra.parquet")
        photometry = common.without_redshifts(enlarged(survey, min(spectra, TARGET_FILE_ROWS)))
        pq.write_table(pa.table(photometry), folder / "photometry.parquet")
        (folder / "target").mkdir()
        for number in range(target_files):
            (folder / "target" / f"{number}.parquet").hardlink_to(folder / "photometry.parquet")
        command = [sys.executable, "-m", "streampz", "train", "spectra.parquet", "--target", "target", "-o", "m.spz"]
        child = subprocess.Popen([*command, "--recipe", "sdss"], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"streampz train failed on {spectra:,} spectra")
        return usage


def growth(survey: str) -> Iterator[Row]:
    small, large = command_usage(survey, 500_000, 20), command_usage(survey, 5_000_000, 200)
    small_cpu, cpu = (usage.ru_utime + usage.ru_stime for usage in (small, large))
    name = "5 million spectra and a target of 100 million rows"
    yield row(name, cpu, "CPU s", peer="ten times a tenth of them", ratio=cpu / (10 * small_cpu), at_most=1)
    yield row(f"{name}: peak memory", large.ru_maxrss * 1024 / 1e9, "GB", at_most=4)


def run(quick: bool = False) -> list[Row]:
    return [*against_flexzboost("deep2")] if quick else [*against_flexzboost("sdss_mix"), *growth("sdss_mix")]


if __name__ == "__main__":
    common.main(run)
