"""The host index's file: a header, sorted HEALPix keys, one row for each key, the footprint, and a SHA-256 of it all.

Format 1 has no footprint, redshifts or convention, and its galaxies reach 4 light radii.
"""

import hashlib
import mmap
import os
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from streampz._util.files import atomic
from streampz.convention import Convention
from streampz.errors import ArtifactError
from streampz.hosts import light
from streampz.hosts.footprint import FINEST_ORDER, Footprint
from streampz.photometry import Photometry

MAGIC = b"streampz hosts "
FORMAT_VERSION = 2
HEADER_BYTES = 4096
DIGEST_BYTES = 32
REACH_DDLR = {1: 4.0, 2: 10.0}  # by format: how many light radii from a galaxy it can be found
RADII_IN_RADIUS = 4  # A galaxy of unknown size is a circle, with `radius_arcsec` this many light radii out.
DEPTH_SAMPLE_ROWS = 4096


class Header(BaseModel, frozen=True, extra="forbid"):
    """The defaults are those of format 1."""

    rows: Annotated[int, Field(gt=0)]
    bands: tuple[str, ...]
    id_type: Annotated[str, Field(pattern=r"^(<i8|<u8|\|S[1-9][0-9]{0,2})$")]
    orders: Annotated[tuple[Literal[14, 12, 10, 8, 6, 4, 2], ...], Field(min_length=1)]
    radius_arcsec: Annotated[float, Field(gt=0)]
    with_shape: int
    stars: int
    skipped: int
    area_deg2: float
    with_redshift: int = 0
    with_redshift_and_no_shape: int = 0
    convention: Convention = Convention()
    footprint_order: Annotated[int, Field(ge=0, le=FINEST_ORDER)] = 0
    footprint_pixels: Annotated[int, Field(ge=0)] = 0

    def row_type(self, version: int = FORMAT_VERSION) -> np.dtype:
        own = source_type(len(self.bands), version)
        return np.dtype([("id", self.id_type), ("density_per_arcsec2", "<f4"), *own.descr])


def source_type(n_bands: int, version: int = FORMAT_VERSION) -> np.dtype:
    """What a row takes from its own source alone. The axes and the redshift are NaN where they are unknown."""
    position = [("ra_deg", "<f8"), ("dec_deg", "<f8")]
    shape = [("major_arcsec", "<f4"), ("minor_arcsec", "<f4"), ("angle_deg", "<f4"), ("star", "?")]
    redshift = [("z_spec", "<f4")] if version > 1 else []
    return np.dtype([*position, *shape, *redshift, ("flux_njy", "<f4", (n_bands,)), ("err_njy", "<f4", (n_bands,))])


def write(
    path: str | os.PathLike[str], header: Header, keys: np.ndarray, rows: Iterable[np.ndarray], footprint: np.ndarray
) -> None:
    start = b"%s%d\n%s" % (MAGIC, FORMAT_VERSION, header.model_dump_json().encode())
    if len(start) > HEADER_BYTES:
        raise ArtifactError("the names of the bands do not fit a host index's header; name fewer with --bands")
    digest = hashlib.sha256()
    with atomic(path) as draft, draft.open("wb") as file:
        # The footprint precedes the rows, whose odd size would leave it unaligned.
        for part in chain([np.frombuffer(start.ljust(HEADER_BYTES), np.uint8), keys, footprint], rows):
            digest.update(data := part.view(np.uint8).data)
            file.write(data)
        file.write(digest.digest())


class HostIndex:
    """An index, mapped read-only, so that the kernel may drop its pages. With `copy`, `path` is only its name."""

    def __init__(self, path: str | os.PathLike[str], copy: IO[bytes] | None = None) -> None:
        self.path = Path(path) if copy is None else os.fspath(path)
        with Path(path).open("rb") if copy is None else nullcontext(copy) as file:
            file.seek(0)
            self.version, self.header = self._header(file.read(HEADER_BYTES))
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        count, row_type, pixels = self.header.rows, self.header.row_type(self.version), self.header.footprint_pixels
        footprint_start = HEADER_BYTES + 8 * count
        rows_start = footprint_start + 4 * pixels
        if len(self._bytes) != rows_start + count * row_type.itemsize + DIGEST_BYTES:
            raise ArtifactError(f"the host index {self.path} is truncated or damaged; copy or build it again")
        self.keys = np.frombuffer(self._bytes, "<i8", count, HEADER_BYTES)
        self.rows = np.frombuffer(self._bytes, row_type, count, rows_start)
        occupied = np.frombuffer(self._bytes, "<i4", pixels, footprint_start)
        self.footprint = Footprint(self.header.footprint_order, occupied) if pixels else None
        self.digest = self._bytes[-DIGEST_BYTES:].hex()

    def photometry(self, rows: np.ndarray) -> Photometry:
        return Photometry(self.header.bands, rows["flux_njy"], rows["err_njy"])

    @cached_property
    def depth_mag(self) -> float:
        """How deep the catalogue is in r, going by an even sample of its sources."""
        rows = self.rows[:: len(self.rows) // DEPTH_SAMPLE_ROWS + 1]
        axes = (semi_axis(rows[name], self.header.radius_arcsec) for name in ("major_arcsec", "minor_arcsec"))
        return light.depth(light.total_flux(light.measured_flux(self.photometry(rows)), *axes))

    def describe(self) -> str:
        header = self.header
        bands = f"{','.join(header.bands)} ({header.convention})" if header.bands else "none"
        lines = [
            f"{self.path}: {header.rows:,} sources over about {header.area_deg2:,.2f} square degrees",
            f"bands: {bands.removesuffix(' (photometry)')}",
            f"depth: about magnitude {self.depth_mag:.1f}",
            f"galaxies with a size: {header.with_shape:,}; the others reach {header.radius_arcsec:g} arcseconds",
            f"galaxies with a redshift: {header.with_redshift:,}",
            f"stars: {header.stars:,}",
            f"left out as blank or for want of a position: {header.skipped:,}",
            f"format: {self.version}" + "; build it again for probabilities and a footprint" * (self.version == 1),
            f"digest: {self.digest}",
        ]
        return "\n  ".join(lines)

    def verify(self) -> None:
        """Read the whole file against its digest, which opening it does not do."""
        if hashlib.sha256(memoryview(self._bytes)[:-DIGEST_BYTES]).hexdigest() != self.digest:
            raise ArtifactError(f"the host index {self.path} does not match its digest; copy or build it again")

    def _header(self, start: bytes) -> tuple[int, Header]:
        title, _, text = start.partition(b"\n")
        if not title.startswith(MAGIC):
            raise ArtifactError(f"{self.path} is not a host index; make one with `streampz hosts build`")
        versions = {b"%s%d" % (MAGIC, version): version for version in REACH_DDLR}
        if title not in versions:
            raise ArtifactError(
                f"the host index {self.path} is not in formats 1 to {FORMAT_VERSION}; "
                "upgrade streampz, or build it again"
            )
        try:
            return versions[title], Header.model_validate_json(text)
        except ValidationError:
            raise ArtifactError(f"the host index {self.path} has a damaged header; copy or build it again") from None


def semi_axis(stored_arcsec: np.ndarray, radius_arcsec: float | np.ndarray) -> np.ndarray:
    """The axis used in matching. A galaxy of unknown size is the circle that `radius_arcsec` gives it."""
    known = np.maximum(stored_arcsec, light.MIN_AXIS_ARCSEC, dtype=float)
    return np.where(np.isnan(known), radius_arcsec / RADII_IN_RADIUS, known)
