"""Host indexes laid over one another, such as nearby galaxies with spectra over a deep survey."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from streampz.convention import Convention
from streampz.errors import InputError
from streampz.hosts import searching, sky, twins
from streampz.hosts.index import HostIndex
from streampz.kernels.buffers import Array
from streampz.photometry import Photometry

MAX_LAYERS = 8


class Layers:
    """`digest` is those of the indexes, with commas. `bands` are all that any of them has."""

    def __init__(self, indexes: Sequence[HostIndex]) -> None:
        self.indexes = tuple(indexes)
        if not 1 <= len(indexes) <= MAX_LAYERS:
            raise InputError(f"give 1 to {MAX_LAYERS} host indexes, not {len(indexes)}")
        digests = [index.digest for index in indexes]
        for index in indexes:
            if digests.count(index.digest) > 1:
                raise InputError(f"the host index {index.path} is given twice; name each once")
        self.digest = ",".join(digests)
        self.bands = tuple(dict.fromkeys(band for index in indexes for band in index.header.bands))
        self._orders = np.unique([order for index in indexes for order in index.header.orders])
        self._deepest_first = sorted(indexes, key=lambda index: -index.depth_mag)
        self.depth_mag = self._deepest_first[0].depth_mag
        kinds = {index.rows.dtype["id"].kind for index in indexes}
        self.id_type = indexes[0].rows.dtype["id"] if kinds in ({"i"}, {"u"}) else np.dtype(object)

    def require(self, bands: Sequence[str], optional: Sequence[str] = ()) -> None:
        """Refuse photometry that lacks a model's bands, unless it is there for its redshifts and another has them."""
        needed = set(bands) - set(optional)
        lacking = [index for index in self.indexes if not needed <= set(index.header.bands)]
        for index in lacking:
            if not index.header.with_redshift or (index.header.bands and len(lacking) == len(self.indexes)):
                raise InputError(
                    f"the model needs bands {','.join(bands)}, but the host index {index.path} has "
                    f"{','.join(index.header.bands)}; train a model on those bands"
                )

    def conventions(self, bands: tuple[str, ...]) -> tuple[Convention, ...]:
        """Those of the layers with enough of these bands to estimate from."""
        headers = (index.header for index in self.indexes)
        return tuple(header.convention for header in headers if len({*header.bands} & {*bands}) > 1)

    def candidates(self, ra_deg: Array, dec_deg: Array, bands: tuple[str, ...]) -> Array:
        """Each galaxy near each position once, by position."""
        around = sky.keys_around(self._orders, ra_deg, dec_deg)
        by_layer = [searching.candidates(index, n, around, ra_deg, dec_deg) for n, index in enumerate(self.indexes)]
        found, *lower = (self._with_far_redshifts(n, by_layer, ra_deg, dec_deg) for n in range(len(by_layer)))
        for layer in lower:
            found = twins.merged(found, layer, partial(self._count_bands, bands))
        return found

    def depths(self, ra_deg: Array, dec_deg: Array) -> Array:
        """The magnitude that the deepest layer reaches at each position; minus infinity outside them all."""
        depth, todo = np.full(len(ra_deg), -np.inf), np.arange(len(ra_deg))
        for index in self._deepest_first:
            if len(todo):
                covered = index.footprint.covers(ra_deg[todo], dec_deg[todo]) if index.footprint else todo >= 0
                depth[todo[covered]], todo = index.depth_mag, todo[~covered]
        return depth

    def ids(self, found: Array) -> Array:
        """The candidates' ids. They are text if the layers' are of different types."""
        ids = np.zeros(len(found), self.id_type)
        for layer, index in enumerate(self.indexes):
            own = found["layer"] == layer
            stored = index.rows["id"][found["row"][own]]
            ids[own] = np.strings.decode(stored.astype(bytes)) if ids.dtype == object else stored
        return ids

    def photometry(self, found: Array, bands: tuple[str, ...]) -> Photometry:
        flux, err = np.full((2, len(found), len(bands)), np.nan, np.float32)
        for layer, index in enumerate(self.indexes):
            own = found["photometry_layer"] == layer
            if own.any():
                rows = index.rows.take(found["photometry_row"][own])
                flux[own], err[own] = in_bands(index.photometry(rows), bands)
        return Photometry(bands, flux, err)

    def _count_bands(self, bands: tuple[str, ...], found: Array) -> Array:
        return np.isfinite(self.photometry(found, bands).flux_njy).sum(axis=1)

    def _with_far_redshifts(self, layer: int, by_layer: list[Array], ra_deg: Array, dec_deg: Array) -> Array:
        """A layer's candidates, and its rows that reach a position only by the size that another layer gives them."""
        index, own, others = self.indexes[layer], by_layer[layer], by_layer[:layer] + by_layer[layer + 1 :]
        if not (others and index.header.with_redshift_and_no_shape):
            return own
        far = searching.joined(others)
        far = far.compress(far["sized"] & (far["separation_arcsec"] > index.header.radius_arcsec - twins.NEAR_ARCSEC))
        centres = far["ra_deg"].copy(), far["dec_deg"].copy()
        around = sky.keys_around(np.array(index.header.orders), *centres)
        more = searching.candidates(index, layer, around, *centres)
        more["position"] = far["position"][more["position"]]
        searching.place(more, ra_deg, dec_deg)
        both = searching.joined([own, more])
        return both.take(np.unique(both["position"] * index.header.rows + both["row"], return_index=True)[1])


def in_bands(photometry: Photometry, bands: tuple[str, ...]) -> tuple[Array, Array]:
    """The fluxes and errors in these bands, with NaN for one that is not there."""
    if photometry.bands == bands:
        return photometry.flux_njy, photometry.err_njy
    flux, err = np.full((2, len(photometry), len(bands)), np.nan, np.float32)
    for column, band in enumerate(bands):
        if band in photometry.bands:
            own = photometry.bands.index(band)
            flux[:, column], err[:, column] = photometry.flux_njy[:, own], photometry.err_njy[:, own]
    return flux, err
