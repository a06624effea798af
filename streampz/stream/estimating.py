"""From rows to results, in memory that is bounded however many the rows or fine the grid."""

from typing import Any

import numpy as np
from msgpack import Packer

from streampz.messages.protocol import Encoder, Rows
from streampz.messages.results import Results
from streampz.model import Model
from streampz.stream.settings import Answers

MAX_BLOCK_ROWS = 16_384
MAX_PDF_VALUES = 4 << 20  # as float32, no fewer than the largest result message holds


def block_rows(model: Model) -> int:
    """The most galaxies whose PDFs are held at once."""
    return min(MAX_BLOCK_ROWS, MAX_PDF_VALUES // model.grid.points + 1)


def estimate(model: Model, rows: Rows, options: Answers, encode: Encoder | Packer) -> Results:
    """Each block's PDFs are dropped before the next is made, unless they are to be sent."""
    step, blocks = block_rows(model), []
    for start in range(0, max(1, len(rows.ids)), step):
        estimates = rows.predict(model, options.combine, options.threads, slice(start, start + step))
        blocks.append(estimates.columns(options.pdf))
    columns = blocks[0]
    if len(blocks) > 1:
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in columns}
    columns |= {"id": rows.ids} | rows.extra
    if rows.flags is not None:
        columns["flags"] = columns["flags"] | rows.flags.astype(columns["flags"].dtype)
    shared: dict[str, Any] = {"model": model.digest}
    if options.pdf == "grid":
        shared["grid"] = [model.grid.z_min, model.grid.z_max, model.grid.points]
    return Results(columns, shared, encode)
