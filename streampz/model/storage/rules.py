"""What must hold between a part's arrays, beyond their shapes.

Kernels check no bounds, so they rely on these.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from streampz.kernels.dense import COLUMNS
from streampz.kernels.som import UNREACHABLE
from streampz.model.cells import CELLS, Cells
from streampz.model.contents import Contents
from streampz.model.inputs import Survey
from streampz.model.members.forest import FEATURE_BITS, Forest
from streampz.model.members.network import Network
from streampz.model.members.pool import DRAWS, Pool
from streampz.model.members.templates import CHUNK
from streampz.model.outliers import count_features

Sizes = Mapping[str, int]
Verdicts = dict[str, Any]  # whether each rule holds, keyed by the complaint if it does not


def survey(part: Survey, _: Sizes) -> Verdicts:
    return {"precision is not positive definite": np.linalg.eigvalsh(part.precision).min() > 0}


def projection(_: Any, sizes: Sizes) -> Verdicts:
    fits = sizes["columns"] % COLUMNS == 0 and sizes["features"] <= sizes["columns"]
    return {"matrix, offset, low and high are not padded for their features": fits}


def maps(_: Any, sizes: Sizes) -> Verdicts:
    return {"matrices and offsets are not padded": sizes["map_size"] % COLUMNS == 0}


def pool(part: Pool, sizes: Sizes) -> Verdicts:
    return {
        f"draws are not in multiples of {DRAWS}": sizes["draws"] % DRAWS == 0,
        "taps are not symmetric": len(part.taps) % 2 and np.array_equal(part.taps, part.taps[::-1]),
    }


def forest(part: Forest, sizes: Sizes) -> Verdicts:
    trees = part.trees
    left, feature = np.divmod(trees.links.astype(int), 2**FEATURE_BITS)
    splits = trees.thresholds < np.inf
    reached = np.sort(np.r_[trees.roots, left[splits], left[splits] + 1])
    is_tree = np.array_equal(reached, np.arange(len(left)))
    return {
        "roots, links and thresholds do not reach each node once": is_tree,
        "links lead on from a leaf": np.array_equal(left[~splits], np.flatnonzero(~splits)),
        "links name a feature that is not there": feature.max() < sizes["features"],
        "depth is more than the nodes allow": trees.depth < len(left),
        "leaves do not match the pool's draws": trees.leaves.max() + 1 == sizes["groups"],
    }


def atlas(_: Any, sizes: Sizes) -> Verdicts:
    fits = sizes["groups"] == sizes["maps"] * sizes["map_size"]
    return {"the pool's draws do not match the maps": fits}


def templates(_: Any, sizes: Sizes) -> Verdicts:
    return {
        f"fluxes do not have a multiple of {CHUNK} redshifts": sizes["redshifts"] % CHUNK == 0,
        "the prior's level and rate have one magnitude": sizes["magnitudes"] > 1,
    }


def network(part: Network, sizes: Sizes) -> Verdicts:
    widths = [sizes["features"], *(len(layer.offset) for layer in part.layers)]
    joined = [layer.matrix.shape for layer in part.layers] == list(pairwise(widths))
    padded = widths[-1] == COLUMNS and all(width % COLUMNS == 0 for width in widths[1:])
    return {"a layer's matrix and offset do not fit the layers around it": joined and padded}


def cells(part: Cells, sizes: Sizes) -> Verdicts:
    is_unreachable = (part.map.offsets[:, CELLS:] >= UNREACHABLE).all()
    is_padding = is_unreachable and not part.map.matrices[..., CELLS:].any()
    fits = is_padding and sizes["map_size"] >= CELLS
    return {f"the map's matrices and offsets are not of {CELLS} cells": fits}


def contents(part: Contents, sizes: Sizes) -> Verdicts:
    features = count_features(sizes["members"], sizes["bands"])
    lengths = {len(combination.outliers.lowest) for combination in part.combinations.values()}
    seen = len(part.provenance.seen) if part.provenance and part.provenance.seen is not None else 0
    return {
        "default_combination is not among the combinations": part.default_combination in part.combinations,
        f"the outliers' lowest, bins_per_unit and log_ratios need {features} features": lengths == {features},
        "provenance.seen does not hold the manifest's n_train": seen == part.manifest.get("n_train"),
    }
