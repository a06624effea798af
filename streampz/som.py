"""Finding a galaxy's best-matching cell on self-organising maps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streampz.lanes import (
    WIDTH,
    Array,
    Lanes,
    counting,
    fma,
    inline,
    kernel,
    load,
    minimum,
    pad,
    smallest,
    spread,
    where,
)

UNREACHABLE = 1e30


@dataclass(frozen=True)
class Maps:
    columns: Array  # (n_maps, n_dims): the features that each map sees
    scores: Array  # (n_maps, 1 + n_dims, n_cells in whole lanes): |cell|^2, then -2 cell

    @classmethod
    def of(cls, columns: Array, cells: Array, allowed: Array | bool = True) -> Self:
        """Maps with `cells` at (n_maps, n_cells, n_dims), of which only the `allowed` can be matched."""
        squares = pad(np.where(allowed, (cells**2).sum(-1), UNREACHABLE), fill=UNREACHABLE)
        scores = np.concatenate([squares[:, None], pad(-2 * cells.transpose(0, 2, 1))], axis=1)
        return cls(np.array(columns, np.uint32), scores)

    def match(self, features: Array) -> Array:
        """The nearest cell on each map, (n_maps, n_galaxies), numbered through the maps in whole lanes."""
        out = np.empty((len(self.scores), len(features)), np.uint32)
        _match(features, self.columns, self.scores, out)
        return out


@inline
def _closer(score: Lanes, cell: int, best: Lanes, place: Lanes) -> tuple[Lanes, Lanes]:
    return minimum(score, best), where(score < best, cell, place)


@kernel
def _match(features: Array, columns: Array, scores: Array, out: Array) -> None:
    """Cells run along the lanes, and four galaxies share each load of them."""
    end, cells = len(features) - 1, scores.shape[2]
    for m in range(len(scores)):
        for a in range(0, len(features), 4):
            b, c, d = min(a + 1, end), min(a + 2, end), min(a + 3, end)
            best_a = best_b = best_c = best_d = spread(UNREACHABLE)
            place_a = place_b = place_c = place_d = spread(0)
            for j in range(0, cells, WIDTH):
                at_a = at_b = at_c = at_d = load(scores, (m, 0, j))
                for k in range(columns.shape[1]):
                    axis, column = load(scores, (m, 1 + k, j)), columns[m, k]
                    at_a, at_b = fma(features[a, column], axis, at_a), fma(features[b, column], axis, at_b)
                    at_c, at_d = fma(features[c, column], axis, at_c), fma(features[d, column], axis, at_d)
                best_a, place_a = _closer(at_a, j, best_a, place_a)
                best_b, place_b = _closer(at_b, j, best_b, place_b)
                best_c, place_c = _closer(at_c, j, best_c, place_c)
                best_d, place_d = _closer(at_d, j, best_d, place_d)
            for i, best, place in (
                (a, best_a, place_a),
                (b, best_b, place_b),
                (c, best_c, place_c),
                (d, best_d, place_d),
            ):
                out[m, i] = m * cells + int(smallest(where(best > smallest(best), cells, place + counting(0))))
