"""RAIL's estimator stage against plain `predict`, each on one thread and without imports."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path

import streampz
from benchmarks import common, files
from streampz import catalogs
from streampz.catalogs.predicting import Outputs, chunk_rows, predict_batches

SURVEY = "dc2"
ROWS, QUICK_ROWS = 400_000, 20_000
MOST_TIME = 1.25  # of plain predict's


def galaxies(rows: int) -> common.Table:
    table = common.table(SURVEY, rows=rows)
    columns = {"object_id": table["id"]}
    for band in common.SURVEYS[SURVEY].bands:
        columns |= {f"mag_{band}_lsst": table[band], f"mag_err_{band}_lsst": table[f"{band}_err"]}
    return columns


def predict_file(model: streampz.Model, source: Path) -> None:
    """What `streampz predict -o photoz.hdf5` does."""
    with catalogs.Catalog(source, model.bands) as catalog:
        predict_batches(model, catalog.chunks(rows=chunk_rows(model)), Outputs("photoz.hdf5", pdf="grid"), threads=1)


def compare(name: str, rows: int, stage: Callable[[], object], plain: Callable[[], object], repeats: int) -> common.Row:
    """They take turns, so that a change in the machine's load falls on both."""
    turns = [(common.seconds(stage, 1), common.seconds(plain, 1)) for _ in range(repeats)]
    stage_s, plain_s = map(min, zip(*turns, strict=True))
    name = f"{rows:,} rows, {name}, CPU time"
    return common.row(name, stage_s, "s", peer="plain predict", ratio=stage_s / plain_s, at_most=MOST_TIME)


def run(quick: bool = False) -> list[common.Row]:
    from streampz.rail import StreampzEstimator

    model = streampz.load(common.model(SURVEY))
    rows, repeats = (QUICK_ROWS, 2) if quick else (ROWS, 5)
    table = galaxies(rows)

    def stage_in_memory() -> None:
        StreampzEstimator.make_stage(model=model, threads=1, output_mode="return").estimate(table)

    def stage_on_file() -> None:
        stage = StreampzEstimator.make_stage(model=model, threads=1, input=str(source))
        stage.run()  # as ceci runs it; `estimate` would read the output back
        stage.finalize()

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        source = files.write(table, Path(folder, "galaxies.hdf5"))
        return [
            compare("in memory", rows, stage_in_memory, lambda: model.predict(table), repeats),
            compare("HDF5 to qp", rows, stage_on_file, lambda: predict_file(model, source), repeats),
        ]


if __name__ == "__main__":
    common.main(run)
