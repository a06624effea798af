"""The columns of a catalogue that place its galaxies on the sky."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from streampz.catalogs import Catalog
from streampz.errors import InputError
from streampz.hosts.building import Sources
from streampz.hosts.shapes import Shape, choose_shape
from streampz.profiles import tables
from streampz.profiles.fit import REDSHIFT_NAMES
from streampz.profiles.names import Names

RA_NAMES = ("ra", "coord_ra", "ra_deg", "raMean", "RAJ2000", "alpha_j2000", "alphawin_j2000")
DEC_NAMES = ("dec", "decl", "coord_dec", "dec_deg", "decMean", "DEJ2000", "DECJ2000", "delta_j2000", "deltawin_j2000")


@dataclass(frozen=True)
class SkyColumns:
    ra: str
    dec: str
    shape: Shape | None
    stars: tuple[str, str] | None
    unused_redshift: str | None

    @classmethod
    def find(cls, catalog: Catalog, ra: str | None, dec: str | None, shape: str | None, stars: str | None) -> Self:
        """The arguments are the options of `hosts build`."""
        names, marker = Names(catalog.names), None
        ra = names.require([ra] if ra else RA_NAMES, "for right ascension (--ra)")
        dec = names.require([dec] if dec else DEC_NAMES, "for declination (--dec)")
        for name in (ra, dec):
            if not (unit := catalog.units.get(name, "deg")).lower().startswith("deg"):
                raise InputError(f"column {name} is in {unit}; positions must be in degrees")
        if chosen := choose_shape(shape, names):
            chosen = Shape(tuple(names.require([name], "for --shape") for name in chosen.columns), chosen.ellipses)
        if stars is not None:
            name, _, value = stars.partition("=")
            if not value:
                raise InputError(f"--stars takes COLUMN=VALUE, such as type=PSF, not {stars}")
            marker = names.require([name], "for --stars"), value
        return cls(ra, dec, chosen, marker, None if catalog.layout.redshift else names.first(*REDSHIFT_NAMES))

    def describe(self) -> str:
        shape = ", ".join(self.shape.columns) if self.shape else "none, so every galaxy counts as one size"
        lines = [f"position: {self.ra}, {self.dec}", f"shape: {shape}", f"stars: {'='.join(self.stars or ['none'])}"]
        if self.unused_redshift:
            lines.append(f"redshift: none; if {self.unused_redshift} is from spectra, name it with --redshift-column")
        return "\n".join(f"  {line}" for line in lines)

    def sources(self, catalog: Catalog) -> Iterator[Sources]:
        numbers = [self.ra, self.dec, *(self.shape.columns if self.shape else ())]
        for chunk in catalog.chunks(keep=self.stars[:1] if self.stars else (), numbers=numbers, rows=2**17):
            ra, dec, *sizes = (tables.numbers(chunk.columns, name) for name in numbers)
            with np.errstate(all="ignore"):  # A failed fit becomes NaN, an unknown size.
                ellipses = self.shape.ellipses(*sizes) if self.shape else None
            star = _equal(chunk.columns[self.stars[0]], self.stars[1]) if self.stars else None
            yield Sources(chunk.galaxies, ra, dec, ellipses, star)


def _equal(column: pa.ChunkedArray, value: str) -> np.ndarray:
    """Whether each cell is `value`, however the file's format spells it: 0 is 0.0, and `psf ` is PSF."""

    def plain(cell: object) -> object:
        text = str(cell).strip().lower()
        with suppress(ValueError):
            return float({"false": "0", "true": "1"}.get(text, text))
        return text

    coded = column.combine_chunks().dictionary_encode()
    matches = np.array([plain(cell) == plain(value) for cell in coded.dictionary.to_pylist()] + [False])
    return matches[coded.indices.fill_null(-1).to_numpy()]
