"""The best few hosts of each position, and the result fields that describe them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from streampz.convention import Convention
from streampz.fields import HOST_PREFIXES
from streampz.hosts.light import to_magnitudes
from streampz.kernels.buffers import Array
from streampz.photometry import Photometry

RANKS = len(HOST_PREFIXES)
NUCLEAR_ARCSEC = 0.5  # about what a survey's astrometry of a faint transient can tell from the centre
FASTEST_STAR = 0.002  # 600 km/s. No galaxy approaches us much faster than that, either.
HIGHEST_REDSHIFT = 9  # Catalogues write 9, 9.99 or 99 for none, as they do 0, -1 or -9.

HOST = np.dtype(
    [
        ("ra", "f8"),
        ("dec", "f8"),
        ("separation_arcsec", "f8"),
        ("ddlr", "f8"),
        ("p_chance", "f8"),
        ("probability", "f8"),
        ("z_spec", "f8"),
        ("layer", "i8"),
    ]
)
NO_HOST = np.array((*[np.nan] * 7, -1), HOST)


@dataclass(frozen=True)
class Matches:
    """A row for each position and a column for each rank. Where there is no host, `flags` say why."""

    hosts: Array  # (n, RANKS) of HOST
    host_ids: Array  # (n, RANKS)
    named: Array  # (n, RANKS): whether there is a host, and it has an id
    bands: tuple[str, ...]
    flux_njy: Array  # (n, RANKS, n_bands)
    err_njy: Array
    p_unseen: Array
    flags: Array
    digest: str | None = None
    conventions: tuple[Convention, ...] = ()

    @classmethod
    def empty(cls, count: int, bands: tuple[str, ...], id_type: np.dtype) -> Self:
        """No hosts, and no flags."""
        ranks = count, RANKS
        flux, err = np.full((2, *ranks, len(bands)), np.nan, np.float32)
        hosts, ids, named = np.tile(NO_HOST, ranks), np.zeros(ranks, id_type), np.zeros(ranks, bool)
        return cls(hosts, ids, named, bands, flux, err, np.full(count, np.nan), np.zeros(count, int))

    def __getitem__(self, rows: slice) -> Self:
        arrays: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **arrays)

    def clear(self, rows: Array) -> None:
        """Take away these positions' hosts."""
        self.hosts[rows], self.named[rows] = NO_HOST, False
        self.flux_njy[rows] = self.err_njy[rows] = np.nan

    @property
    def ids(self) -> np.ma.MaskedArray:
        """The best host's, as `photometry` is."""
        return self._ids(0)

    @property
    def photometry(self) -> Photometry:
        return Photometry(self.bands, self.flux_njy[:, 0], self.err_njy[:, 0])

    def columns(self) -> dict[str, Array]:
        """The result fields that need no model."""
        best, magnitudes = self.hosts[:, 0], to_magnitudes(self.flux_njy[:, 0]).astype(np.float32)
        columns: dict[str, Array] = {"host_id": self.ids}
        for name in "separation_arcsec", "ddlr", "p_chance", "probability", "z_spec":
            columns[f"host_{name}"] = best[name].astype(np.float32)
        columns |= {"host_p_unseen": self.p_unseen.astype(np.float32), "host_ra": best["ra"], "host_dec": best["dec"]}
        columns |= {f"host_mag_{band}": own for band, own in zip(self.bands, magnitudes.T, strict=True)}
        columns |= {"host_layer": best["layer"].astype(np.int32), "host_index": np.full(len(best), self.digest, object)}
        for rank, prefix in enumerate(HOST_PREFIXES[1:], 1):
            host = self.hosts[:, rank]
            columns |= {f"{prefix}_id": self._ids(rank), f"{prefix}_ra": host["ra"], f"{prefix}_dec": host["dec"]}
            for name in "separation_arcsec", "probability":
                columns[f"{prefix}_{name}"] = host[name].astype(np.float32)
        return columns

    def _ids(self, rank: int) -> np.ma.MaskedArray:
        return np.ma.masked_array(self.host_ids[:, rank], ~self.named[:, rank])


def known_redshifts(z: Array) -> Array:
    """NaN in place of each number that stands for no redshift."""
    return np.where((z > -FASTEST_STAR) & (z != 0) & (z < HIGHEST_REDSHIFT), z, np.nan)
