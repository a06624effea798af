"""From a table in memory to PDFs on the grid: streampz and the peers, timed in one run."""

import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import streampz
from benchmarks import common
from benchmarks.common import COSMOS, SURVEYS, Row, Survey, Table, row, take
from benchmarks.peers import Peer, Timer
from streampz.model import Model
from streampz.photometry import AB_ZERO_POINT_NJY, MAGNITUDES_PER_LN
from streampz.training.simulation.population import BUNDLED
from streampz.training.simulation.simulator import Simulator, Sky
from streampz.training.sources import load_filters

RATE = "galaxies per CPU s"
FASTEST = ("GPz", "forest")  # Smoothing the forest only adds to its time.
SLOWER = {"smoothed forest": 20_000, "kNN": 8_000, "BPZ": 8_000, "TPZ": 500}  # rows that take a few seconds
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
SIMULATED_SPECTRA = 10_000
TURNS = 7
JOB: dict = {}  # the model and the table of a process that times streampz


@dataclass(frozen=True)
class Course:
    """What the estimators are trained on, and the galaxies that they race over."""

    name: str
    setup: Survey
    training: Table
    test: Table

    @classmethod
    def of(cls, survey: str) -> "Course":
        if survey != "cosmos":
            return cls(survey, SURVEYS[survey], common.table(survey, "train"), common.table(survey))
        cosmos = common.table(survey, "all")
        return cls(survey, COSMOS, take(cosmos, cosmos["i"] < 22.5), take(cosmos, cosmos["i"] > 23))

    def model(self) -> Path:
        return common.model(self.name, self.setup, self.training)

    def peer(self, name: str) -> Peer:
        return Peer(name, self.name, setup=self.setup, training=self.training)

    def galaxies(self, rows: int) -> Table:
        return take(self.test, np.resize(np.random.default_rng(0).permutation(len(self.test["id"])), rows))


def many_bands(count: int) -> Course:
    """Simulated galaxies in `count` adjacent filters from 3,500 to 10,000 Angstrom. RAIL needs one named i."""
    bands, edges = (*(f"b{number}" for number in range(count - 1)), "i"), np.geomspace(3500, 10_000, count + 1)
    (folder := common.CACHE / f"{count}-bands").mkdir(parents=True, exist_ok=True)
    for band, low, high in zip(bands, edges, edges[1:], strict=False):
        np.savetxt(folder / f"{band}.txt", [(low - 10, 0), (low, 1), (high, 1), (high + 10, 0)])
    setup = Survey(bands, SURVEYS["dc2"].grid, tuple(str(folder / f"{band}.txt") for band in bands))
    simulator = Simulator.of(load_filters(setup.filters), Sky(None, np.zeros(count)), BUNDLED)
    flux, err, z = simulator.draw_galaxies(4 * SIMULATED_SPECTRA, np.random.default_rng(0))
    table = {"id": np.arange(len(z)), "z_spec": z}
    for band, own, error in zip(bands, np.maximum(flux, err).T, err.T, strict=True):
        table[band] = AB_ZERO_POINT_NJY - MAGNITUDES_PER_LN * np.log(own)
        table[f"{band}_err"] = MAGNITUDES_PER_LN * error / own
    table = take(table, z < setup.grid[1])
    return Course(
        f"{count}-bands", setup, take(table, slice(SIMULATED_SPECTRA)), take(table, slice(SIMULATED_SPECTRA, None))
    )


def warmed(survey: str) -> Model:
    model = streampz.load(common.model(survey))
    model.warm()
    return model


def load_job(path: Path, table: Table) -> None:
    JOB.update(model=streampz.load(path), table=table)


def time_job() -> float:
    return common.seconds(lambda: JOB["model"].predict(JOB["table"]), repeats=1)


@contextmanager
def our_timer(path: Path, table: Table, variables: dict[str, str] | None = None) -> Iterator[Timer]:
    """In a process of its own, as each peer is."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with patch.dict(os.environ, variables or {}):
            process.submit(load_job, path, table).result()
        yield lambda: process.submit(time_job).result()


def in_turns(entrants: dict[str, AbstractContextManager[Timer]], turns: int) -> dict[str, float]:
    """Each one's mean CPU seconds, after a run to warm up. A shared host's busy spells fall on all of them alike."""
    with ExitStack() as stack:
        timers = [stack.enter_context(entrant) for entrant in entrants.values()]
        _, *times = [[timer() for timer in timers] for _ in range(1 + turns)]
    return dict(zip(entrants, np.mean(times, axis=0), strict=True))


def rate_row(survey: str, estimator: str, galaxies: int, seconds: float, **comparison: object) -> Row:
    result = row(f"{survey}, {galaxies:,} galaxies: {estimator}", galaxies / seconds, RATE, **comparison)
    return result | {"survey": survey, "estimator": estimator, "metric": "rate"}


def race(course: Course, rows: int, rivals: tuple[str, ...], least: float, avx2: float | None = None) -> Iterator[Row]:
    """One thread each, against the fastest of `rivals`. They keep all that the processor has, AVX-512 included."""
    table = course.galaxies(rows)
    floors = {"streampz": least}
    entrants = {"streampz": our_timer(course.model(), table)}
    if avx2:
        floors["streampz with AVX2"] = avx2
        entrants["streampz with AVX2"] = our_timer(course.model(), table, AVX2)
    entrants |= {name: course.peer(name).timer(table) for name in rivals}
    seconds = in_turns(entrants, TURNS if rivals == FASTEST else 2)
    best = min(rivals, key=seconds.get)
    for name, own in seconds.items():
        against = {"peer": best, "ratio": seconds[best] / own, "at_least": floors[name]} if name in floors else {}
        yield rate_row(course.name, name, rows, own, **against)


def growth(rows: int) -> Iterator[Row]:
    """More bands and a finer grid. The ratios are of the time for each band and point, to dc2's."""
    dc2 = Course.of("dc2")
    fine = replace(dc2, name="dc2-1201-points", setup=replace(dc2.setup, grid=(0, 3, 1201)))
    larger = many_bands(11), many_bands(30), fine
    seconds = in_turns({own.name: our_timer(own.model(), own.galaxies(rows)) for own in (dc2, *larger)}, TURNS)

    def unit_ns(course: Course) -> float:
        return 1e9 * seconds[course.name] / rows / len(course.setup.bands) / course.setup.grid[2]

    for course in larger:
        yield from race(course, rows, FASTEST, 1)
        name = f"{course.name}: for each galaxy, band and point"
        yield row(name, unit_ns(course), "ns", peer="dc2", ratio=unit_ns(course) / unit_ns(dc2), at_most=1)


def two_threads(survey: str, rows: int) -> Iterator[Row]:
    model, table = warmed(survey), common.table(survey, rows=rows)
    # In turns, so that a busy spell on a shared host cannot fall on one of the two alone.
    turns = [
        [common.seconds(lambda n=n: model.predict(table, threads=n), 1, time.perf_counter) for n in (1, 2)]
        for _ in range(15)
    ]
    one, two = map(min, zip(*turns, strict=True))
    name = f"{survey}, {rows:,} galaxies: two threads"
    yield row(name, rows / two, "galaxies per s", peer="one thread", ratio=one / two, at_least=1.8)


def one_galaxy(survey: str, rivals: tuple[str, ...], calls: int = 1000) -> Iterator[Row]:
    model, table = warmed(survey), common.table(survey, rows=calls)
    galaxies = [common.take(table, slice(i, i + 1)) for i in range(calls)]
    ours = common.seconds(lambda: [model.predict(galaxy).z_mode for galaxy in galaxies]) / calls
    yield row(f"{survey}, one galaxy a call: streampz", 1e6 * ours, "us", at_most=200)
    for name, theirs in in_turns({name: Peer(name, survey).timer(galaxies[0]) for name in rivals}, TURNS).items():
        yield row(f"{survey}, one galaxy a call: {name}", 1e6 * theirs, "us", peer="streampz", ratio=theirs / ours)


def run(quick: bool = False) -> list[Row]:
    if quick:
        deep2 = race(Course.of("deep2"), 5_000, FASTEST, 3)
        return [*deep2, *two_threads("deep2", 20_000), *one_galaxy("deep2", ("GPz",))]
    rows: list[Row] = []
    for course in map(Course.of, ("dc2", "deep2", "sdss_lrg", "sdss_mgs", "cosmos")):
        rows += [*race(course, 1_000, FASTEST, 3), *race(course, 100_000, FASTEST, 3, avx2=2)]
    for course in map(Course.of, ("dc2", "deep2", "sdss_lrg")):
        rows += race(course, 10_000, ("FlexZBoost",), 70)
    rows += growth(20_000)
    for name, size in SLOWER.items():
        seconds = in_turns({name: Peer(name, "dc2").timer(common.table("dc2", rows=size))}, turns=1)
        rows.append(rate_row("dc2", name, size, seconds[name]))
    rows.append(row("sdss_mix: artifact", common.model("sdss_mix").stat().st_size / 1e6, "MB", at_most=50))
    return [*rows, *two_threads("dc2", 100_000), *one_galaxy("dc2", ("GPz", "FlexZBoost"))]


if __name__ == "__main__":
    common.main(run)
