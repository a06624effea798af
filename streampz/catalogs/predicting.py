"""From a catalogue to a file of results, with reading, predicting and writing all under way at once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from streampz._util.arrow import results_table
from streampz._util.files import write_behind
from streampz._util.threads import cores, in_order
from streampz.catalogs.source import STDIO, Location
from streampz.catalogs.stacking import Stacking
from streampz.catalogs.writers import writer
from streampz.convention import name_offsets
from streampz.errors import InputError
from streampz.estimates import Estimates, PdfForm
from streampz.fields import kept_name
from streampz.flags import Flag
from streampz.model.locus import MOST_MEASURED
from streampz.photometry import Galaxies
from streampz.sampling import UniformSample

if TYPE_CHECKING:
    from streampz.model import Model

MOST_CHUNK_ROWS = 2**13
MOST_CHUNK_CELLS = 2**21


class AnyChunk(Protocol):
    """Galaxies from a catalogue or from alerts, with columns to write beside their results."""

    @property
    def galaxies(self) -> Galaxies: ...

    @property
    def columns(self) -> Mapping[str, Any]: ...

    def predict(self, model: "Model", combine: str | None) -> Estimates: ...


@dataclass(frozen=True)
class Outputs:
    path: Location
    format: str | None = None
    pdf: PdfForm = "quantiles"
    deciles: bool = False
    stacking: Stacking | None = None

    def __post_init__(self) -> None:
        if self.path == STDIO and self.stacking and STDIO in self.stacking.paths:
            raise InputError("the results and the N(z) cannot both go to standard output")


@dataclass
class Summary:
    galaxies: int = 0
    flags: Counter[Flag] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def chunk_rows(model: "Model") -> int:
    """Enough rows to make a call's own cost small, and few enough that their PDFs take little memory."""
    return min(MOST_CHUNK_ROWS, MOST_CHUNK_CELLS // model.grid.points)


def predict_batches(
    model: "Model",
    batches: Iterable[AnyChunk],
    outputs: Outputs,
    *,
    combine: str | None = None,
    threads: int | None = None,
    progress: Callable[[int], object] = lambda galaxies: None,
) -> Summary:
    summary, sample, stacking = Summary(), UniformSample(MOST_MEASURED), outputs.stacking
    total: Any = stacking.of_nothing(model) if stacking else 0
    with ExitStack() as stack:
        output = stack.enter_context(writer(outputs.path, grid=model.grid.z, format=outputs.format))

        def answer(batch: AnyChunk) -> tuple[Galaxies, Any, np.ndarray, Any]:
            estimates = batch.predict(model, combine)
            columns = _columns(estimates, batch.columns, outputs, output.axes["quantiles"])
            stacked = stacking.stack(estimates, batch.galaxies.weight, stacking.passing(columns)) if stacking else 0
            return batch.galaxies, output.encode(results_table(columns)), estimates.flags, stacked

        answers = stack.enter_context(closing(in_order(answer, batches, threads or cores())))
        for galaxies, encoded, flags, stacked in answers:
            output.append(encoded)
            write_behind(output.file)
            sample.add(galaxies)
            total += stacked
            summary.galaxies += len(flags)
            summary.flags += Counter({flag: np.count_nonzero(flags & int(flag)) for flag in Flag})
            progress(summary.galaxies)
        means = stacking.write(total) if stacking else []
    offsets = model.offsets(sample.galaxies) if sample.offered else {}
    summary.notes = [*output.notes, *means, *name_offsets(offsets).values()]
    return summary


def _columns(estimates: Estimates, kept: Mapping[str, Any], outputs: Outputs, levels: np.ndarray) -> dict[str, Any]:
    if outputs.pdf == "quantiles":
        columns = estimates.fields("none") | {"quantiles": estimates.ppf(levels)}
    else:
        columns = estimates.fields(outputs.pdf)
    columns |= estimates.deciles() if outputs.deciles else {}
    return columns | {kept_name(name, columns): values for name, values in kept.items()}
