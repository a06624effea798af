"""What every benchmark shares: the surveys, cached models, timing, and rows of results."""

import argparse
import hashlib
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

import streampz

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks" / "results"
CACHE = Path(os.environ.get("STREAMPZ_BENCHMARK_CACHE", "~/.cache/streampz-benchmarks")).expanduser().resolve()
DAY_S = 86_400
# Layers above training. Every other file of the package is part of a cached model's key.
EDGES = {"alerts", "avro", "cli", "hosts", "messages", "rail", "registry", "stream"}

Row = dict[str, Any]
Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class Survey:
    bands: tuple[str, ...]
    grid: tuple[float, float, int] | None
    curves: tuple[str, ...]  # speclite names, or files in the data's filters/

    @property
    def filters(self) -> list[str]:
        return [str(data() / "filters" / name) if "." in name else name for name in self.curves]


SDSS = Survey(tuple("ugriz"), (0, 1, 201), tuple(f"sdss2010-{band}" for band in "ugriz"))
SURVEYS = {
    "dc2": Survey(tuple("ugrizy"), (0, 3, 301), tuple(f"DC2LSST_{band}.res" for band in "ugrizy")),
    "deep2": Survey(tuple("ugriz"), (0, 2, 201), tuple(f"{band}_megacam.res" for band in "ugriz")),
    "sdss_lrg": SDSS,
    "sdss_mgs": SDSS,
    "sdss_mix": SDSS,
}
HDFN_BANDS = ("f300w", "f450w", "f606w", "f814w", "irimj", "irimh", "irimk")
COSMOS = Survey(tuple("ugrizy"), (0, 3.2, 321), tuple(f"cosmos_{band}.dat" for band in "ugrizy"))
DES = Survey(tuple("griz"), (0, 4, 401), tuple(f"decamDR1-{band}" for band in "griz"))
HDFN = Survey(HDFN_BANDS, None, tuple(f"hdfn_{band}.txt" for band in HDFN_BANDS))


def data() -> Path:
    if "STREAMPZ_TEST_DATA" not in os.environ:
        raise SystemExit("set STREAMPZ_TEST_DATA to the folder that holds catalogs/ and filters/")
    return Path(os.environ["STREAMPZ_TEST_DATA"]).resolve()


def catalog(survey: str, split: str = "test") -> Path:
    return data() / "catalogs" / survey / f"{split}.parquet"


def table(survey: str, split: str = "test", rows: int | None = None) -> Table:
    """A split's columns: all of it, or thinned or repeated to `rows` in a seeded random order."""
    stored = pq.read_table(catalog(survey, split))
    columns = {name: stored[name].to_numpy() for name in stored.column_names}
    if rows is None:
        return columns
    return take(columns, np.resize(np.random.default_rng(0).permutation(len(stored)), rows))


def take(columns: Table, rows: np.ndarray | slice) -> Table:
    return {name: column[rows] for name, column in columns.items()}


def join(*parts: Table) -> Table:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def without_redshifts(columns: Table) -> Table:
    return {name: column for name, column in columns.items() if name != "z_spec"}


def digest(*parts: bytes | str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def table_digest(columns: Table) -> str:
    plain = (column.astype(str) if column.dtype == object else column for column in columns.values())
    return digest(*columns, *(hashlib.sha256(column.tobytes()).digest() for column in plain))


def source_digest(package: Path = Path(streampz.__file__).parent) -> str:
    """Changes with any code, data, recipe or library that could change a trained model."""
    files = [
        path
        for path in sorted([*package.rglob("*"), *(package.parent / "models").glob("*.toml")])
        if path.is_file() and "__pycache__" not in path.parts and path.relative_to(package.parent).parts[1] not in EDGES
    ]
    libraries = map(version, ("healpy", "numba", "numpy", "scikit-learn", "scipy", "speclite"))
    return digest(*(hashlib.sha256(path.read_bytes()).digest() for path in files), *libraries)


SOURCE = source_digest()  # Taken once, as the code is: an edit during a run must not relabel its models.


def train(setup: Survey, columns: Table | None, **options: Any) -> "streampz.Model":
    """A model with default settings."""
    return streampz.train(columns, bands=setup.bands, filters=setup.filters, grid=setup.grid, **options)


def model(survey: str, setup: Survey | None = None, columns: Table | None = None, **options: Any) -> Path:
    """The file of a default model for `survey`, or of one with another setup, training set or options.

    Empty `columns` give a model with no spectra.
    """
    setup = setup or SURVEYS[survey]
    columns = table(survey, "train") if columns is None else columns
    curves = (Path(name).read_bytes() for name in setup.filters if Path(name).is_file())
    settings = (f"{name} {table_digest(own) if isinstance(own, dict) else own}" for name, own in options.items())
    path = CACHE / "models" / f"{survey}-{digest(SOURCE, repr(setup), table_digest(columns), *curves, *settings)}.spz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in path.parent.glob(f"{survey}-*.spz*"):
            if old.stat().st_mtime < time.time() - DAY_S:
                old.unlink()
        train(setup, columns or None, **options).save(path)
    return path


def population(*without: str) -> Path:
    """The simulator's population, fitted without these surveys."""
    code = [*(ROOT / "scripts" / "population").glob("*.py"), *(ROOT / "streampz/training/simulation").glob("*.py")]
    path = CACHE / "populations" / f"{'-'.join(without)}-{digest(*(own.read_bytes() for own in sorted(code)))}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "scripts.population", "-o", path, "--without", *without]
        subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    return path


def seconds(work: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time) -> float:
    """The shortest of `repeats` runs, by default in CPU seconds of all this process's threads."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def row(
    name: str,
    value: float,
    unit: str = "",
    *,
    peer: str | None = None,
    ratio: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Row:
    """One result. The limits apply to `ratio` where there is one, and otherwise to `value`."""
    result: Row = {"name": name, "value": float(value), "unit": unit}
    if peer is not None:
        result["peer"] = peer
    if ratio is not None:
        result["ratio"] = float(ratio)
    limits = {sign: limit for sign, limit in ((">=", at_least), ("<=", at_most)) if limit is not None}
    if limits:
        judged = value if ratio is None else ratio
        result["target"] = ", ".join(f"{sign} {limit:g}" for sign, limit in limits.items())
        result["met"] = bool(limits.get(">=", -np.inf) <= judged <= limits.get("<=", np.inf))
    return result


def show(name: str, rows: Iterable[Row]) -> None:
    def text(value: object) -> Text:
        if isinstance(value, bool):
            return Text("yes", "green") if value else Text("NO", "bold red")
        if isinstance(value, float):
            return Text(f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}")
        return Text(str(value))

    keys = ("name", "value", "unit", "peer", "ratio", "target", "met")
    listing = RichTable(*keys, title=name, title_justify="left", box=None)
    listing.columns[keys.index("value")].justify = "right"
    for result in rows:
        listing.add_row(*(text(result.get(key, "")) for key in keys))
    console = Console()
    if not console.is_terminal:
        console.width = 240
    console.print(listing, "")


def record(name: str, run: Callable[[bool], list[Row]], quick: bool) -> None:
    """Run one benchmark and print its rows. A full run also replaces its saved results."""
    rows = run(quick)
    show(name, rows)
    if not quick:
        machine = {"system": platform.system(), "architecture": platform.machine(), "cores": os.cpu_count()}
        saved = {"date": time.strftime("%Y-%m-%d"), "python": platform.python_version(), **machine, "rows": rows}
        RESULTS.mkdir(exist_ok=True)
        (RESULTS / f"{name}.json").write_text(json.dumps(saved, indent=1, default=float) + "\n")


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="small inputs, to check that it runs; saves nothing")
    return options


def main(run: Callable[[bool], list[Row]]) -> None:
    """The command line of `python -m benchmarks.NAME`."""
    module = run.__globals__
    record(Path(module["__file__"]).stem, run, parser(module["__doc__"]).parse_args().quick)
