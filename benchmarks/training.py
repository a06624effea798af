"""Training time: against FlexZBoost's, on every core, and as the training set grows tenfold."""

import os
import time

import numpy as np

from benchmarks import common
from benchmarks.common import Row, row
from benchmarks.peers import Peer, detected

LINEAR = 1.25  # Growing trees takes n log n, which is 1.21 times as much a galaxy at 500,000 as at 50,000.


def enlarged(survey: str, rows: int) -> common.Table:
    """The training split repeated to `rows` and scattered by its errors, since exact copies are easier to fit."""
    table, rng = common.table(survey, "train", rows), np.random.default_rng(0)
    for band in common.SURVEYS[survey].bands:
        noise = rng.normal(size=rows) * np.clip(table[f"{band}_err"], 0, 0.1)
        table[band] = np.where(detected(table[band]), table[band] + noise, table[band])
    return table | {"id": np.arange(rows), "z_spec": table["z_spec"] + rng.normal(0, 1e-4, rows)}


def timed(survey: str, table: common.Table) -> tuple[float, float]:
    """The CPU and the wall-clock seconds of training."""
    start = time.perf_counter()
    cpu = common.seconds(lambda: common.train(common.SURVEYS[survey], table), repeats=1)
    return cpu, time.perf_counter() - start


def run(quick: bool = False) -> list[Row]:
    survey, factor = ("deep2", 2) if quick else ("sdss_mix", 10)
    table = common.table(survey, "train")
    size, theirs = len(table["id"]), Peer("FlexZBoost", survey).training_seconds
    timed(survey, common.table(survey, "train", 500))  # Imports and compilation are not training.
    cpu, wall = timed(survey, table)
    large_cpu, large_wall = timed(survey, enlarged(survey, factor * size))
    small, large = (f"{survey}, {rows:,} galaxies" for rows in (size, factor * size))
    cores, growth = os.cpu_count() or 1, large_cpu / (factor * cpu)
    return [
        row(f"{small}: streampz", cpu, "CPU s", peer="FlexZBoost", ratio=cpu / theirs, at_most=0.5),
        row(f"{small}: FlexZBoost, timed when it was cached", theirs, "CPU s"),
        row(f"{small}: streampz, elapsed", wall, "s"),
        row(f"{small}: cores kept busy", cpu / wall, f"of {cores}"),
        row(f"{large}: streampz", large_cpu, "CPU s", peer="linear growth", ratio=growth, at_most=LINEAR),
        row(f"{large}: streampz, elapsed", large_wall, "s"),
    ]


if __name__ == "__main__":
    common.main(run)
