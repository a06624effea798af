"""A trained model: the one path from photometry to results, for every interface."""

import math
import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from streampz import profiles
from streampz._util.files import atomic, is_stream
from streampz._util.threads import share_out
from streampz.convention import Convention, warn_of_mismatch
from streampz.errors import InputError
from streampz.estimates import Estimates
from streampz.fields import ESTIMATED, NULL_RECORD
from streampz.grid import Grid
from streampz.inspection import Explanation
from streampz.model.cells import CELLS, SIDE
from streampz.model.combine import Hierarchical, ShapeAverage
from streampz.model.contents import Contents
from streampz.model.ensemble import Combination, Ensemble
from streampz.model.locus import MOST_MEASURED
from streampz.model.members import Templates
from streampz.model.provenance import GateSample, Reference, signatures
from streampz.model.storage import artifact
from streampz.model.summaries import summarise
from streampz.nz import Footing
from streampz.photometry import Galaxies, Photometry

GATE_SUFFIX = ".gate"
# Galaxies at a time: more fall out of the cache, and fewer leave threads waiting for the GIL.
BLOCK = 512


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model:
    """Immutable, and safe to share between threads. It pickles as the bytes of its file.

    `beside` gives the bytes of its gate sample, or None. Only saving and publishing ask for them.
    """

    stored: bytes
    digest: str
    bands: tuple[str, ...]
    optional_bands: tuple[str, ...]
    grid: Grid
    members: tuple[str, ...]
    template_names: tuple[str, ...]
    combinations: tuple[str, ...]
    default_combination: str
    beside: Callable[[], bytes | None]
    _contents: Contents

    def __init__(
        self,
        stored: bytes,
        name: str = "the model",
        beside: Callable[[], bytes | None] = lambda: None,
    ) -> None:
        contents = artifact.decode_model(stored, name)
        ensemble, bands = contents.ensemble, contents.bands
        members = [voter.member for voter in ensemble.voters]
        templates = _templates(ensemble)
        usual = dict(zip(bands, ensemble.survey.usual, strict=True))
        vars(self).update(
            stored=bytes(stored),
            digest=artifact.digest(stored),
            bands=bands,
            optional_bands=tuple(band for band in bands if not usual[band]),
            grid=ensemble.grid,
            members=tuple(member.name for member in members),
            template_names=templates.names if templates else (),
            combinations=tuple(contents.combinations),
            default_combination=contents.default_combination,
            beside=beside,
            _contents=contents,
        )

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes) -> Self:
        if isinstance(source, bytes):
            return cls(source)
        sample = Path(f"{Path(source).absolute()}{GATE_SUFFIX}")

        def beside() -> bytes | None:
            return sample.read_bytes() if sample.exists() else None

        return cls(Path(source).read_bytes(), str(source), beside)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and, if it has one, its gate sample beside it."""
        with atomic(path) as draft:
            draft.write_bytes(self.stored)
            if not is_stream(Path(path)) and (sample := self.beside()):
                with atomic(f"{os.fspath(path)}{GATE_SUFFIX}") as sample_draft:
                    sample_draft.write_bytes(sample)

    @property
    def manifest(self) -> dict[str, Any]:
        """How the model was made. Each call gives a copy."""
        return deepcopy(self._contents.manifest)

    @property
    def reference(self) -> Reference | None:
        provenance = self._contents.provenance
        return deepcopy(provenance.reference) if provenance else None

    @property
    def footing(self) -> Footing:
        """What the errors of its N(z) depend on."""
        manifest, provenance = self._contents.manifest, self._contents.provenance
        if not (provenance and manifest["n_train"]):
            return Footing(clustering=0.0, is_adapted="target" in manifest)
        reference = provenance.reference
        spectra = reference.occupancy * manifest["n_train"] if reference.spectra is None else reference.spectra.copy()
        return Footing(spectra, reference.clustering, "target" in manifest)

    def gate_sample(self) -> GateSample | None:
        """Some training galaxies with their out-of-bag PDFs.

        One that another model left behind is ignored.
        """
        if stored := self.beside():
            sample = artifact.decode_gate_sample(stored, f"the gate sample of model {self.digest[:12]}")
            if sample.model == self.digest:
                return sample
        return self._contents.provenance.gate_sample if self._contents.provenance else None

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
        self.check(galaxies.convention)
        ensemble = self._contents.ensemble
        flux, err = galaxies.photometry.arrays()
        results = NULL_RECORD.repeat(len(galaxies))
        pdfs = np.empty((len(galaxies), self.grid.points), np.float32)
        kept = {name: np.empty_like(pdfs) for name in self.members} if members else {}

        def estimate(start: int) -> None:
            rows = slice(start, start + BLOCK)
            inputs = ensemble.survey.inputs(flux[rows], err[rows])
            votes = ensemble.estimate(inputs, combination, results[rows], pdfs[rows])
            for member, vote in zip(kept.values(), votes, strict=False):
                member[rows] = np.where(np.isnan(pdfs[rows]), np.nan, vote[:, : self.grid.points])

        share_out(estimate, range(0, len(galaxies) or 1, BLOCK), threads)
        columns = {field.name: np.ascontiguousarray(results[field.name]) for field in ESTIMATED}
        return Estimates(galaxies.ids, columns, self.digest, self.grid.z, pdfs, kept, galaxies.photometry, self)

    def explain(self, photometry: Photometry, z: float) -> Explanation:
        """Each member's PDF for one galaxy, and its best template at redshift `z`."""
        estimates = self.predict(photometry, members=True)
        members = {name: pdfs[0] for name, pdfs in estimates.members.items()}
        ensemble = self._contents.ensemble
        inputs = ensemble.survey.inputs(*photometry.arrays())
        flux, err, best = inputs.flux_njy[0], inputs.err_njy[0], None
        if templates := _templates(ensemble):
            point = round((z - self.grid.z_min) / self.grid.step)
            best = templates.best_fit(flux, err, point, z)
        return Explanation(self.bands, flux, err, members, best)

    def summarise(self, pdfs: np.ndarray, combine: str | None = None) -> dict[str, np.ndarray]:
        """The fields from z_mode to z_conf, for PDFs that were made from the model's own."""
        results, sigma = NULL_RECORD.repeat(len(pdfs)), self._combination(combine).tuning.sigma
        thresholds = self._contents.ensemble.thresholds
        summarise(self.grid.widen(pdfs), self.grid, sigma, thresholds, results)
        names = [field.name for field in ESTIMATED if field.name.startswith("z_")]
        return {name: results[name] for name in names}

    def check(self, convention: Convention) -> None:
        """Log a warning, once, if the model was trained on another kind of photometry."""
        warn_of_mismatch(convention, self._contents.manifest.get("photometry"), self.digest)

    def warm(self) -> None:
        """Compile every kernel that predicting can reach, or load it from numba's cache."""
        table = {band: [20.0] for band in self.bands}
        table |= {f"{band}_err": [0.1] for band in self.bands}
        for name in self.combinations:
            estimates = self.predict(table, combine=name)
        estimates.cdf(estimates.quantiles[:, 0])

    def rehearse(self, combine: str | None = None) -> None:
        """Call the kernels that predicting calls, with no galaxies for them to work on."""
        table = {name: np.empty(0) for band in self.bands for name in (band, f"{band}_err")}
        self.predict(table, combine=combine).ppf(0.5)

    def cell_weights(self, combine: str | None = None) -> np.ndarray:
        """The members' weights on the combination map, (10, 10, n_members)."""
        combiner = self._combination(combine).combiner
        if isinstance(combiner, ShapeAverage):
            raise InputError("wa-shape weighs members galaxy by galaxy, not by cell")
        weights = combiner.weights
        if isinstance(combiner, Hierarchical):
            weights = weights * (1 - combiner.gammas)
        return (weights / weights.sum(1, keepdims=True))[:CELLS].reshape(SIDE, SIDE, -1)

    def has_seen(self, table: Any) -> np.ndarray:
        """Which of these galaxies the model was trained on, going by their fluxes."""
        return self.knows(signatures(self._galaxies(table, {}).photometry))

    def knows(self, hashes: np.ndarray) -> np.ndarray:
        """The same, for galaxies given by their `provenance.signatures`."""
        seen = self._contents.provenance.seen if self._contents.provenance else None
        return np.isin(hashes, [] if seen is None else seen)

    def offsets(self, table: Any, **options: Unpack[profiles.ColumnOptions]) -> dict[str, float]:
        """How many magnitudes fainter each band is in these galaxies than the model expects.

        It is empty if that cannot be told: for too few galaxies, or none as
        bright as the model's own.
        """
        provenance = self._contents.provenance
        photometry = self._galaxies(table, options).photometry
        if not (provenance and (locus := provenance.reference.locus)):
            return {}
        stride = max(math.ceil(len(photometry) / MOST_MEASURED), 1)
        inputs = self._contents.ensemble.survey.as_measured(*photometry[::stride].arrays())
        if (found := locus.offsets(inputs)) is None:
            return {}
        return dict(zip(self.bands, found.round(4).tolist(), strict=True))

    def _combination(self, name: str | None) -> Combination:
        combinations = self._contents.combinations
        combination = combinations.get(self.default_combination if name is None else name)
        if combination is None:
            known = ", ".join(combinations)
            raise InputError(f"model {self.digest[:8]} cannot combine by {name}; it has {known}")
        return combination

    def _galaxies(self, table: Any, options: profiles.ColumnOptions) -> Galaxies:
        if isinstance(table, Photometry):
            table = Galaxies(np.arange(len(table)), table)
        elif not isinstance(table, Galaxies):
            options = {"redshift_column": "none", **options}
            return profiles.extract(table, self.bands, optional=self.optional_bands, **options)
        photometry, shape = table.photometry, (len(table), len(self.bands))
        if tuple(photometry.bands) != self.bands:
            needed, given = ",".join(self.bands), ",".join(photometry.bands)
            raise InputError(f"model {self.digest[:8]} needs bands {needed}, not {given}")
        if not photometry.flux_njy.shape == photometry.err_njy.shape == shape:
            raise InputError(f"fluxes and errors must both have the shape {shape}")
        return table

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.stored,)

    def __repr__(self) -> str:
        return f"<Model {self.digest[:8]}: bands {','.join(self.bands)}; {', '.join(self.members)}>"


def _templates(ensemble: Ensemble) -> Templates | None:
    members = (voter.member for voter in ensemble.voters)
    return next((member for member in members if isinstance(member, Templates)), None)
