"""From a table in memory to PDFs on the grid: streampz and the peers, timed in one run."""

import time
from collections.abc import Iterator

import streampz
from benchmarks import common
from benchmarks.common import Row, row
from benchmarks.peers import Peer
from streampz.model import Model

RATE = "galaxies per CPU s"
FASTEST = ("GPz", "forest")  # Smoothing the forest only adds to its time.
SLOWER = {"smoothed forest": 20_000, "kNN": 8_000, "BPZ": 8_000, "TPZ": 500}  # rows that take a few seconds


def warmed(survey: str) -> Model:
    model = streampz.load(common.model(survey))
    model.warm()
    return model


def rate_row(survey: str, estimator: str, galaxies: int, seconds: float, **comparison: object) -> Row:
    result = row(f"{survey}, {galaxies:,} galaxies: {estimator}", galaxies / seconds, RATE, **comparison)
    return result | {"survey": survey, "estimator": estimator, "metric": "rate"}


def race(survey: str, rows: int | None, rivals: tuple[str, ...], least: float, repeats: int = 3) -> Iterator[Row]:
    """One thread each, on `rows` galaxies or the whole test split, against the fastest of `rivals`."""
    model, table = warmed(survey), common.table(survey, rows=rows)
    theirs = {name: Peer(name, survey).seconds(table, repeats) for name in rivals}
    ours, best, galaxies = (
        common.seconds(lambda: model.predict(table), 3),
        min(theirs, key=theirs.get),
        len(table["id"]),
    )
    yield rate_row(survey, "streampz", galaxies, ours, peer=best, ratio=theirs[best] / ours, at_least=least)
    for name, seconds in theirs.items():
        yield rate_row(survey, name, galaxies, seconds)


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
    for name in rivals:
        theirs = Peer(name, survey).seconds(galaxies[0])
        yield row(f"{survey}, one galaxy a call: {name}", 1e6 * theirs, "us", peer="streampz", ratio=theirs / ours)


def run(quick: bool = False) -> list[Row]:
    if quick:
        return [*race("deep2", None, FASTEST, 2), *two_threads("deep2", 20_000), *one_galaxy("deep2", ("GPz",))]
    rows: list[Row] = []
    for survey in ("dc2", "deep2", "sdss_lrg", "sdss_mix"):
        for size, repeats in ((1_000, 3), (None, 3), (100_000, 2)):
            rows += race(survey, size, FASTEST, 2, repeats)
    for survey in ("dc2", "deep2", "sdss_lrg"):
        rows += race(survey, 10_000, ("FlexZBoost",), 70, repeats=2)
    for name, size in SLOWER.items():
        rows.append(rate_row("dc2", name, size, Peer(name, "dc2").seconds(common.table("dc2", rows=size), 2)))
    rows.append(row("sdss_mix: artifact", common.model("sdss_mix").stat().st_size / 1e6, "MB", at_most=50))
    return [*rows, *two_threads("dc2", 100_000), *one_galaxy("dc2", ("GPz", "FlexZBoost"))]


if __name__ == "__main__":
    common.main(run)
