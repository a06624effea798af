"""A trained model: the one path from photometry to results, for the worker, the commands and the Python API."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from streampz import artifact, profiles, summaries
from streampz.cells import CELLS, SIDE
from streampz.combine import Hierarchical, ShapeAverage
from streampz.ensemble import Combination, Ensemble, Results
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.files import atomic
from streampz.members import Templates
from streampz.photometry import Galaxies, Photometry
from streampz.provenance import Provenance, signatures
from streampz.threads import share_out

BLOCK = 512  # galaxies at a time: more fall out of the cache, and fewer leave threads waiting for the GIL


@dataclass(frozen=True)
class Contents:
    """Everything in an artifact."""

    manifest: dict
    bands: tuple[str, ...]
    ensemble: Ensemble
    combinations: dict[str, Combination]
    default_combination: str
    provenance: Provenance | None


class Model:
    """Immutable, and safe to share between threads. It pickles as its artifact's bytes."""

    def __init__(self, stored: bytes, name: str = "the model") -> None:
        contents: Contents = artifact.decode(stored, Contents, name)
        ensemble, provenance = contents.ensemble, contents.provenance
        members = [voter.member for voter in ensemble.voters]
        self._stored, self._contents = stored, contents
        self.digest = artifact.digest(stored)
        self.manifest = contents.manifest
        self.bands = contents.bands
        self.optional_bands = tuple(b for b, usual in zip(self.bands, ensemble.survey.usual, strict=True) if not usual)
        self.grid = ensemble.grid
        self.members = tuple(member.name for member in members)
        self.template_names = next((member.names for member in members if isinstance(member, Templates)), ())
        self.combinations = tuple(contents.combinations)
        self.default_combination = contents.default_combination
        self.reference = provenance.reference if provenance else None
        self.out_of_bag = provenance.out_of_bag if provenance else None

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes) -> Self:
        return cls(source) if isinstance(source, bytes) else cls(Path(source).read_bytes(), str(source))

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic(path) as draft:
            draft.write_bytes(self._stored)

    def predict(
        self,
        table: Any,
        *,
        combine: str | None = None,
        members: bool = False,
        threads: int = 1,
        **options: Unpack[profiles.ColumnOptions],
    ) -> Estimates:
        """Estimate the redshifts in a dict of arrays, or a pandas, pyarrow or astropy table.

        `combine` names a combination or a single member, and `members` keeps the members' own PDFs.
        """
        combination, galaxies = self._combination(combine), self._galaxies(table, options)
        if threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        count, points = len(galaxies), self.grid.points
        flux, err = (
            np.require(part, np.float32, ("C", "W"))
            for part in (galaxies.photometry.flux_njy, galaxies.photometry.err_njy)
        )
        out = Results(
            np.empty((summaries.SUMMARIES, count), np.float32),
            np.empty((3, count), np.int32),
            np.empty((count, points), np.float32),
            np.empty((len(self.members), count, points), np.float32) if members else None,
        )

        def estimate(start: int) -> None:
            rows = slice(start, start + BLOCK)
            self._contents.ensemble.estimate(flux[rows], err[rows], combination, out, start)

        share_out(estimate, range(0, count, BLOCK), threads)
        own = {} if out.members is None else dict(zip(self.members, out.members, strict=True))
        values: list[Any] = [galaxies.ids, *out.floats, *out.labels, self.digest, self.grid.z, out.pdfs, own]
        return Estimates(*values)

    def warm(self) -> None:
        """Compile every kernel that predicting can reach, or load it from numba's cache."""
        table = {name: [value] for band in self.bands for name, value in ((band, 20.0), (f"{band}_err", 0.1))}
        for name in self.combinations:
            estimates = self.predict(table, combine=name)
        estimates.cdf(estimates.quantiles[:, 0])

    def cell_weights(self, combine: str | None = None) -> np.ndarray:
        """The members' weights on the combination map, (10, 10, n_members)."""
        combiner = self._combination(combine).combiner
        if isinstance(combiner, ShapeAverage):
            raise InputError("wa-shape weighs members galaxy by galaxy, not by cell")
        weights = combiner.weights * (1 - combiner.gammas if isinstance(combiner, Hierarchical) else 1)
        return (weights / weights.sum(1, keepdims=True))[:CELLS].reshape(SIDE, SIDE, -1)

    def has_seen(self, table: Any) -> np.ndarray:
        """Which of these galaxies the model was trained on, going by their fluxes."""
        provenance = self._contents.provenance
        return np.isin(signatures(self._galaxies(table, {}).photometry), provenance.seen if provenance else [])

    def _combination(self, name: str | None) -> Combination:
        combination = self._contents.combinations.get(self.default_combination if name is None else name)
        if combination is None:
            raise InputError(f"model {self.digest[:8]} cannot combine by {name}; it has {', '.join(self.combinations)}")
        return combination

    def _galaxies(self, table: Any, options: profiles.ColumnOptions) -> Galaxies:
        if isinstance(table, Photometry):
            table = Galaxies(np.arange(len(table)), table)
        elif not isinstance(table, Galaxies):
            options = {"redshift_column": "none", **options}
            return profiles.extract(table, self.bands, optional=self.optional_bands, **options)
        photometry, shape = table.photometry, (len(table), len(self.bands))
        if tuple(photometry.bands) != self.bands:
            raise InputError(
                f"model {self.digest[:8]} needs bands {','.join(self.bands)}, not {','.join(photometry.bands)}"
            )
        if not photometry.flux_njy.shape == photometry.err_njy.shape == shape:
            raise InputError(f"fluxes and errors must both have the shape {shape}")
        return table

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self._stored,)

    def __repr__(self) -> str:
        return f"<Model {self.digest[:8]}: bands {','.join(self.bands)}; {', '.join(self.members)}>"
