"""N(z): an array of summed PDFs, which also knows each bin's mean redshift and its error."""

import sys
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from streampz.errors import InputError
from streampz.kernels.buffers import Array
from streampz.nz.sums import COUNT, OUTSIDE, WEIGHT, Sums
from streampz.nz.uncertainty import Draws, means

DRAWS = 1000  # that the errors are measured on
MOST_REALISATIONS = 10_000


class Stack(np.ndarray):
    """Galaxies per unit redshift on the model's grid: (n_points,), or with bins (n_bins, n_points).

    The sum of two stacks is the stack of all their galaxies. Any other arithmetic gives a plain array.
    """

    sums: Sums

    def __new__(cls, sums: Sums, whole: bool = False) -> Self:
        _have_dask_pickle(cls)
        membership = sums.unbinned() if whole else sums.membership()
        densities = membership @ sums.pdfs
        stack = (densities[0] if whole or sums.bins is None else densities).view(cls)
        stack.sums, stack._membership, stack._whole = sums, membership, whole
        return stack

    _membership: Array
    _whole: bool

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Stack) and hasattr(self, "sums") and hasattr(other, "sums"):
            return Stack(self.sums + other.sums, self._whole)
        return self if type(other) is int and other == 0 else np.asarray(self) + other  # as `sum` starts from 0

    __radd__ = __iadd__ = __add__

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __reduce__(self) -> Any:
        return (Stack, (self.sums, self._whole)) if hasattr(self, "sums") else np.asarray(self).__reduce__()

    @property
    def overall(self) -> "Stack":
        """The stack of all the galaxies, those in no bin too."""
        return Stack(self.sums, whole=True)

    @property
    def z_mean(self) -> Array:
        """Each bin's mean redshift, or NaN if it is empty."""
        return self._by_bin(means(self._membership @ self.sums.pdfs, self.sums.grid))

    @property
    def z_mean_err(self) -> Array:
        return np.sqrt(sum(np.square(part) for part in self.error_budget.values()))

    @cached_property
    def error_budget(self) -> dict[str, Array]:
        """The parts of `z_mean_err`, which add in quadrature: finite, calibration, uncovered and field."""
        weights = self._membership * self.sums.moments[WEIGHT].sum(1)
        shares = weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)
        shifts = Draws.of(self.sums, DRAWS, np.random.default_rng(0)).mean_shifts(self.sums)
        return {name: self._by_bin((own @ shares.T).std(0)) for name, own in shifts.items()}

    def realisations(self, count: int = 100, seed: int | np.random.Generator | None = None) -> Array:
        """Draws of what the true N(z) may be, (count, *shape). Neighbouring bins' errors are correlated."""
        if not 1 <= count <= MOST_REALISATIONS:
            raise InputError(f"there can be 1 to {MOST_REALISATIONS:,} realisations, not {count}")
        draws = Draws.of(self.sums, count, np.random.default_rng(seed))
        return np.reshape([self._membership @ draws.slices(self.sums, k) for k in range(count)], (count, *self.shape))

    def table(self) -> dict[str, Array]:
        """A row for each bin: its edges, galaxies, weight, share outside the training set, mean and errors."""
        edges = (-np.inf, np.inf) if self.ndim == 1 or self.sums.bins is None else self.sums.bins
        low, high = np.transpose(list(pairwise(edges)))
        totals = self.sums.moments.sum(2) @ self._membership.T
        columns = {"low": low, "high": high, "galaxies": totals[COUNT].astype(np.int64), "weight": totals[WEIGHT]}
        columns["outside_training"] = totals[OUTSIDE] / np.maximum(totals[WEIGHT], 1e-300)
        columns |= {"z_mean": self.z_mean, "z_mean_err": self.z_mean_err}
        columns |= {f"err_{name}": part for name, part in self.error_budget.items()}
        return {name: np.atleast_1d(column) for name, column in columns.items()}

    def _by_bin(self, values: Array) -> Array:
        values = np.where(self._membership @ self.sums.moments[WEIGHT].sum(1) > 0, values, np.nan)
        return values if self.ndim > 1 else values[0]


def _have_dask_pickle(kind: type) -> None:
    """A Dask cluster would send any kind of array as its bare numbers. Declining that makes it use pickle."""
    if protocol := sys.modules.get("distributed.protocol"):
        protocol.dask_serialize.register(kind, _decline)


def _decline(stack: Stack) -> None:
    raise NotImplementedError
