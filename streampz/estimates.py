"""What a model says of a batch of galaxies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from streampz import pdf as pdfs
from streampz.errors import InputError
from streampz.fields import KINDS, null_rows
from streampz.flags import Flag
from streampz.inspection import Explanation, draw_photometry
from streampz.nz import Footing, Stack, Sums
from streampz.photometry import Photometry
from streampz.profiles.names import Names
from streampz.profiles.selection import Selection

if TYPE_CHECKING:
    import astropy.table
    import matplotlib.axes
    import matplotlib.figure
    import pandas
    import pyarrow

PdfForm = Literal["none", "quantiles", "grid"]

QUANTILE_LEVELS = np.array([0.001, 0.01, 0.025, *np.arange(5, 100, 5) / 100, 0.975, 0.99, 0.999])
PDF_FIELDS = {"none": (), "quantiles": ("quantiles",), "grid": ("pdf",)}
QP_NAMES = {"id": "object_id", "z_mode": "zmode"}
SMALLEST_DECILE = np.float32(1e-6)


class Source(Protocol):
    """What estimates ask of the model that made them."""

    @property
    def footing(self) -> Footing: ...

    def explain(self, photometry: Photometry, z: float) -> Explanation: ...


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """One row a galaxy.

    Each of `results`, the fields that `streampz.fields.ESTIMATED` lists, is an attribute too.
    """

    id: np.ndarray
    results: Mapping[str, np.ndarray]
    model: str
    grid: np.ndarray
    pdf: np.ndarray
    members: Mapping[str, np.ndarray] = field(default_factory=dict)
    photometry: Photometry | None = None
    source: Source | None = None

    def __post_init__(self) -> None:
        vars(self).update(self.results)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> np.ndarray: ...

    def __len__(self) -> int:
        return len(self.id)

    def __repr__(self) -> str:
        return f"<Estimates of {len(self)} galaxies on {len(self.grid)} redshifts, by model {self.model[:12]}>"

    def __getitem__(self, rows: int | slice | np.ndarray) -> Self:
        """Some of the galaxies, by index, slice or mask."""
        index: Any = [rows] if isinstance(rows, int | np.integer) else rows
        members = {name: pdf[index] for name, pdf in self.members.items()}
        results = {name: values[index] for name, values in self.results.items()}
        photometry = None if self.photometry is None else self.photometry[index]
        return replace(
            self, id=self.id[index], results=results, pdf=self.pdf[index], members=members, photometry=photometry
        )

    def flagged(self, flags: np.ndarray) -> Self:
        """The same estimates with more flags set."""
        flags = self.flags | flags.astype(self.flags.dtype)
        return replace(self, results={**self.results, "flags": flags})

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Redshifts at `QUANTILE_LEVELS`, (n_galaxies, n_levels)."""
        return self.ppf(QUANTILE_LEVELS)

    def cdf(self, z: ArrayLike) -> np.ndarray:
        """The probability below `z`: one redshift for all, or one a galaxy."""
        return pdfs.cdf(self.pdf, self.grid, z)

    def ppf(self, levels: ArrayLike) -> np.ndarray:
        """The redshifts below which each PDF holds `levels`, (n_galaxies, *levels.shape)."""
        return pdfs.quantiles(self.pdf, self.grid, levels)

    def deciles(self) -> dict[str, np.ndarray]:
        """ELAsTiCC's `hostgal_zphot_q000` to `q100`, kept above zero for its classifiers."""
        deciles = np.maximum(self.ppf(np.arange(11) / 10), SMALLEST_DECILE)
        return {f"hostgal_zphot_q{10 * tenth:03}": column for tenth, column in enumerate(deciles.T)}

    def sample(self, size: int = 1, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """Redshifts drawn from each PDF, (n_galaxies, size)."""
        z = pdfs.sample(np.nan_to_num(self.pdf, nan=1), self.grid, size, np.random.default_rng(seed))
        return np.where(np.isnan(self.z_mode)[:, None], np.nan, z)

    def stack(
        self,
        bins: Sequence[float] | None = None,
        *,
        by: str = "z_mode",
        weights: ArrayLike | None = None,
        cut: str | ArrayLike | None = None,
    ) -> Stack:
        """N(z), the weighted sum of the PDFs, with each bin's mean redshift and its error.

        Given the edges of tomographic `bins`, it has a row for each, of the galaxies with low <=
        `by` < high. `cut` is a mask, or a condition on the results such as "p_outlier < 0.1".
        """
        counted = self._per_galaxy(1.0 if weights is None else weights, "weights").astype(float)
        if not (np.isfinite(counted) & (counted >= 0)).all():
            raise InputError("weights must be finite and not negative")
        if isinstance(cut, str):
            cut = Selection(cut, Names(tuple(self.results)), "the cut").rows(dict(self.results))
        if cut is not None:
            if (mask := self._per_galaxy(cut, "the cut")).dtype != bool:
                raise InputError(f"the cut must be a condition or a mask of booleans, not of {mask.dtype}")
            counted *= mask
        footing = self.source.footing if self.source else Footing()
        return Stack(
            Sums.of(
                self.results, self.pdf, counted, grid=self.grid, bins=bins, by=by, model=self.model, footing=footing
            )
        )

    def _per_galaxy(self, values: ArrayLike, name: str) -> np.ndarray:
        if np.shape(values) not in ((), (len(self),)):
            raise InputError(f"{name} must have a value for each of {len(self)} galaxies, not {np.shape(values)}")
        return np.broadcast_to(values, len(self))

    def columns(self, pdf: PdfForm = "quantiles") -> dict[str, np.ndarray]:
        """The result fields that vary by galaxy, as `model` does not, in their documented order."""
        if pdf not in PDF_FIELDS:
            raise InputError(f"pdf must be one of {', '.join(PDF_FIELDS)}, not {pdf!r}")
        return {name: getattr(self, name) for name in ("id", *self.results, *PDF_FIELDS[pdf])}

    def fields(self, pdf: PdfForm = "quantiles") -> dict[str, Any]:
        """Every result field: `columns`, with `model` before the PDF."""
        return self.columns("none") | {"model": self.model} | self.columns(pdf)

    def to_arrow(self, pdf: PdfForm = "quantiles") -> "pyarrow.Table":
        """The table that `streampz predict` writes, with nulls where there is no estimate."""
        from streampz._util.arrow import results_table

        return results_table(self.fields(pdf))

    def to_pandas(self, pdf: PdfForm = "quantiles") -> "pandas.DataFrame":
        indices = {name: "Int16" for name in self.results if KINDS.get(name) == "index"}
        return self.to_arrow(pdf).to_pandas(integer_object_nulls=True).astype(indices)

    def to_astropy(self, pdf: PdfForm = "quantiles") -> "astropy.table.Table":
        """A table that is masked where there is no estimate, with the digest in its `meta`."""
        from astropy.table import Table

        table = Table(self.columns(pdf), masked=True, meta={"model": self.model})
        for name, column in self.columns(pdf).items():
            table[name].mask[null_rows(name, column)] = True
        return table

    def to_qp(self) -> Any:
        """An `interp` ensemble with the other fields in its ancillary table.

        It needs the qp-prob package.

        Galaxies with no estimate are left out, since one of them would make a stack
        of all the others NaN.
        """
        import qp

        estimated = self[~np.isnan(self.z_mode)]
        columns = estimated.columns("none")
        ancillary = {QP_NAMES.get(name, name): values for name, values in columns.items()}
        return qp.Ensemble(qp.interp, {"xvals": self.grid, "yvals": estimated.pdf}, ancillary)

    def plot(
        self,
        row: int = 0,
        axes: "matplotlib.axes.Axes | None" = None,
    ) -> "matplotlib.axes.Axes":
        """Draw one galaxy's PDF and, if it was predicted with `members=True`, its members'."""
        from matplotlib import pyplot

        self._require_estimate(row)
        axes = axes or pyplot.subplots()[1]
        for name, member in self.members.items():
            axes.plot(self.grid, member[row], linewidth=1, label=name)
        axes.plot(self.grid, self.pdf[row], color="black", linewidth=2, label="combined")
        interval = self.z_err68_low[row], self.z_err68_high[row]
        axes.axvspan(*interval, color="0.9", zorder=0, label="68% interval")
        axes.set(xlabel="redshift", xlim=self.grid[[0, -1]])
        axes.set(ylabel="probability density", ylim=(0, None))
        z_mode, p_outlier = self.z_mode[row], self.p_outlier[row]
        title = f"{self.id[row]}: z = {z_mode:.3f}, p(outlier) = {p_outlier:.2g}"
        axes.set_title(title, parse_math=False)
        axes.legend()
        return axes

    def inspect(
        self,
        row: int = 0,
        figure: "matplotlib.figure.Figure | None" = None,
    ) -> "matplotlib.figure.Figure":
        """Draw one galaxy's photometry, its best spectrum at `z_mode`, and each member's PDF."""
        from matplotlib import pyplot

        self._require_estimate(row)
        galaxy = self[row]
        assert galaxy.photometry is not None and self.source
        explanation = self.source.explain(galaxy.photometry, float(self.z_mode[row]))
        figure = figure or pyplot.figure()
        figure.set(size_inches=(12, 5), layout_engine="constrained")
        axes = figure.subplot_mosaic(
            [["fluxes", "pdfs"], ["residuals", "pdfs"]],
            height_ratios=(3, 1),
        )
        axes["residuals"].sharex(axes["fluxes"])
        draw_photometry(explanation, axes["fluxes"], axes["residuals"])
        axes["fluxes"].set_title(self._checks(row), fontsize="medium")
        members = {name: pdf[None] for name, pdf in explanation.members.items()}
        replace(galaxy, members=members).plot(0, axes["pdfs"])
        return figure

    def _checks(self, row: int) -> str:
        """What tells whether a galaxy is one that the model knows, as a title."""
        values = {name: self.results[name][row] for name in ("chi2", "p_star", "p_quasar")}
        checks = [f"{name} = {value:.2f}" for name, value in values.items() if np.isfinite(value)]
        flags = str(Flag(int(self.flags[row])).name or "none").lower().replace("|", ", ")
        return ", ".join([*checks, f"flags: {flags}"])

    def _require_estimate(self, row: int) -> None:
        if np.isnan(self.z_mode[row]):
            raise InputError(f"galaxy {self.id[row]} has no estimate to plot; its flags are {self.flags[row]}")
