"""Samples of a catalogue of any length, in bounded memory."""

from collections.abc import Iterable

import numpy as np

from streampz.kernels.buffers import Array
from streampz.photometry import Galaxies

MOST_TARGET = 100_000  # the galaxies of a target that training looks at


def thinned(rows: Array, most: int) -> Array:
    """At most this many of `rows`, evenly spaced."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]


class UniformSample:
    """At most `limit` of the galaxies that are added, in their order.

    The chunks' sizes do not change which.
    """

    def __init__(self, limit: int, chunks: Iterable[Galaxies] = ()) -> None:
        self.offered = 0
        self._limit = limit
        self._rng = np.random.default_rng(0)
        self._highest_draw = 1.0  # each galaxy gets a random draw, and the lowest are kept
        self._parts: list[tuple[Galaxies, Array]] = []
        self._held = 0
        for chunk in chunks:
            self.add(chunk)

    def add(self, chunk: Galaxies) -> None:
        draws = self._rng.random(len(chunk))
        rows = np.flatnonzero(draws <= self._highest_draw)
        if len(rows) or not self._parts:
            self._parts.append((chunk[rows], draws[rows]))
        self.offered += len(chunk)
        self._held += len(rows)
        if self._held > 2 * self._limit:
            galaxies, draws = self._lowest_draws()
            self._parts, self._held = [(galaxies, draws)], self._limit
            self._highest_draw = draws.max()

    @property
    def galaxies(self) -> Galaxies:
        return self._lowest_draws()[0]

    def _lowest_draws(self) -> tuple[Galaxies, Array]:
        draws = np.concatenate([draws for _, draws in self._parts])
        kept = np.sort(np.argsort(draws)[: self._limit])
        return Galaxies.concatenate([galaxies for galaxies, _ in self._parts])[kept], draws[kept]
