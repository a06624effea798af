"""Where Model.predict spends its time, stage by stage."""

import cProfile
import time
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from benchmarks import common
from benchmarks.common import Row, row
from benchmarks.speed import warmed
from streampz.model import Model

UNIT = "us a galaxy"
DRIVER_SHARE = 0.6  # A function with more of the time than this only drives the stages, so its callees are listed.
LEAST_SHARE = 0.01


def profile(model: Model, table: common.Table) -> dict[str, float]:
    """Each stage's share of the CPU time. It follows the calls, so it needs no list of the stages."""
    profiler = cProfile.Profile(time.process_time)
    profiler.runcall(model.predict, table)
    entries = {entry.code: entry for entry in profiler.getstats()}
    whole = entries[Model.predict.__code__].totaltime

    def stages(code: CodeType) -> Iterator[tuple[str, float]]:
        for call in entries[code].calls or ():
            share = call.totaltime / whole
            if isinstance(call.code, CodeType) and share > DRIVER_SHARE:
                yield from stages(call.code)
            elif isinstance(call.code, CodeType) and share >= LEAST_SHARE:
                yield f"{Path(call.code.co_filename).stem}.{call.code.co_qualname}", share

    shares = dict(sorted(stages(Model.predict.__code__), key=lambda stage: -stage[1]))
    return shares | {"the rest": 1 - sum(shares.values())}


def run(quick: bool = False) -> list[Row]:
    rows = []
    for survey in ["deep2"] if quick else ["dc2", "deep2", "sdss_lrg", "sdss_mix"]:
        model, table = warmed(survey), common.table(survey, rows=10_000 if quick else 50_000)
        # The profiler slows the run a little, so its shares are applied to a time taken without it.
        total = 1e6 * common.seconds(lambda model=model, table=table: model.predict(table), 3) / len(table["id"])
        rows.append(row(f"{survey}: Model.predict", total, UNIT))
        rows += [row(f"{survey}:   {stage}", share * total, UNIT) for stage, share in profile(model, table).items()]
    return rows


if __name__ == "__main__":
    common.main(run)
