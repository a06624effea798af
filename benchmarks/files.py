"""`streampz predict` from file to file, start-up included, against the same model's rate in memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from astropy.table import Table

import streampz
from benchmarks import common
from streampz._util.threads import cores

SURVEY = "sdss_lrg"
ROWS, MANY_ROWS, QUICK_ROWS = 400_000, 10_000_000, 20_000
IN_MEMORY = "the same model in memory"

# On Linux a child starts with its parent's peak memory, so a small process starts the command and measures it.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "streampz", *sys.argv[1:]], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    megabytes: float


def write(columns: common.Table, path: Path) -> Path:
    match path.suffix:
        case ".parquet":
            pd.DataFrame(columns).to_parquet(path)
        case ".csv":
            pyarrow.csv.write_csv(pa.table(columns), path)
        case ".txt":
            pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(delimiter=" "))
        case ".jsonl":
            pd.DataFrame(columns).to_json(path, orient="records", lines=True)
        case ".fits":
            Table(columns, copy=False).write(path)
        case ".hdf5":
            with h5py.File(path, "w") as file:
                file.update({f"photometry/{name}": values for name, values in columns.items()})
    return path


def predict(model: Path, source: Path, extension: str, *options: str, repeats: int = 1) -> Cost:
    """The least of each cost over `repeats` runs."""
    output, costs = source.with_name(f"results.{extension}"), []
    for _ in range(repeats):
        arguments = [sys.executable, "-c", MEASURE, "predict", source, "--model", model, "-o", output, *options]
        run = subprocess.run(list(map(os.fspath, arguments)), capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(run.stderr)
        costs.append(Cost(*map(float, run.stdout.split())))
        output.unlink()
    return Cost(*map(min, zip(*costs, strict=True)))


def galaxies(rows: int) -> common.Table:
    """In single precision, as surveys store them."""
    table = common.table(SURVEY, rows=rows)
    names = [name for band in common.SURVEYS[SURVEY].bands for name in (band, f"{band}_err")]
    return {"id": table["id"], **{name: table.pop(name).astype("float32") for name in names}}


def run(quick: bool = False) -> list[common.Row]:
    path, rows, repeats = common.model(SURVEY), QUICK_ROWS if quick else ROWS, 1 if quick else 3
    model, table = streampz.load(path), galaxies(rows)

    def in_memory_rate(threads: int, tries: int = repeats + 1) -> float:
        return rows / common.seconds(lambda: model.predict(table, threads=threads), tries, time.perf_counter)

    in_memory = {threads: in_memory_rate(threads) for threads in {1, 2, cores()}}

    def rate(name: str, count: int, cost: Cost, threads: int = cores(), at_least: float | None = None) -> common.Row:
        speed, peer = count / cost.wall_s, f"{IN_MEMORY}, {threads} thread{'s' * (threads > 1)}"
        return common.row(name, speed, "galaxies/s", peer=peer, ratio=speed / in_memory[threads], at_least=at_least)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        small = write(galaxies(100), folder / "small.parquet")
        predict(path, small, "csv")  # Fills numba's cache.
        results = [
            common.row("100 rows, Parquet to Parquet", predict(path, small, "parquet", repeats=repeats).wall_s, "s")
        ]

        source = write(table, folder / "galaxies.parquet")
        name, default = f"{rows:,} rows, Parquet to Parquet", predict(path, source, "parquet", repeats=repeats)
        single = predict(path, source, "parquet", "--threads", "1", repeats=repeats)
        results += [
            rate(f"{name}, every core", rows, default, threads=1, at_least=0.6),
            rate(f"{name}, every core", rows, default, at_least=0.6),
            rate(f"{name}, --threads 1", rows, single, threads=1, at_least=0.6),
        ]
        for extension in "fits", "hdf5", "csv", "txt", "jsonl":
            cost = predict(path, write(table, source.with_suffix(f".{extension}")), "parquet")
            results.append(rate(f"{rows:,} rows, from .{extension}", rows, cost))
        for extension, pdf in [
            *((e, "quantiles") for e in ("fits", "hdf5", "csv", "jsonl")),
            ("parquet", "grid"),
            ("hdf5", "grid"),
        ]:
            results.append(
                rate(f"{rows:,} rows, to .{extension}, {pdf}", rows, predict(path, source, extension, "--pdf", pdf))
            )

        many = 5 * rows if quick else MANY_ROWS
        write(galaxies(many), source)

        def as_many_in_memory() -> float:
            return sum(rows / in_memory_rate(2, tries=1) for _ in range(many // rows))

        # Equally long runs in turns, since the best of some short ones would miss a shared host's busy spells.
        turns = [(as_many_in_memory(), predict(path, source, "parquet", "--threads", "2")) for _ in range(repeats)]
        memory_seconds, costs = zip(*turns, strict=True)
        in_memory[2], cost = many / np.mean(memory_seconds), Cost(*np.mean(costs, axis=0))
        results += [
            rate(f"{many:,} rows, Parquet to Parquet, --threads 2", many, cost, threads=2, at_least=0.8),
            common.row(f"{many:,} rows, peak memory", cost.megabytes, "MB", at_most=1000),
            common.row(f"{rows:,} rows, peak memory", default.megabytes, "MB"),
        ]
        for extension in "fits", "hdf5", "csv":
            source.unlink()
            source = write(galaxies(many // 5), folder / f"many.{extension}")
            cost = predict(path, source, extension, "--pdf", "quantiles")
            name = f"{many // 5:,} rows, .{extension} to .{extension}, peak memory"
            results.append(common.row(name, cost.megabytes, "MB", at_most=1000))
    return results


if __name__ == "__main__":
    common.main(run)
