"""Results as arrays, in the shape of `Estimates.columns`."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np

from streampz._util.ids import join_ids
from streampz.estimates import QUANTILE_LEVELS
from streampz.fields import DTYPES, NULLS, kind_of
from streampz.grid import Grid
from streampz.stream.tools.tail import Result


def to_columns(results: Sequence[Result]) -> dict[str, np.ndarray]:
    """Join results that have the same fields. Nulls go back to what marks them in an array."""
    return {name: join_ids(list(_parts(name, results))) for name in results[0] if name != "grid"}


def _parts(name: str, results: Sequence[Result]) -> Iterator[np.ndarray]:
    """Typed arrays as they are, and each run of lists as one array."""
    for form, run in groupby((result[name] for result in results), type):
        if form is not list:
            yield from map(np.ma.getdata, run)
        elif (kind := kind_of(name)) == "floats":
            width = len(QUANTILE_LEVELS) if name == "quantiles" else grid_of(results[0]).points
            yield np.array([[None] * width if row is None else row for row in chain(*run)], np.float32).reshape(
                -1, width
            )
        else:
            yield np.array(
                [NULLS.get(kind) if value is None else value for value in chain(*run)], DTYPES.get(kind, object)
            )


def grid_of(result: Result) -> Grid:
    z_min, z_max, points = result["grid"][0]
    return Grid(z_min, z_max, int(points))
