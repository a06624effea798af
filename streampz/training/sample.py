"""A training set: its examples, the lessons made of them, and its validation galaxies."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from streampz import pdf
from streampz.grid import Grid
from streampz.kernels.buffers import Array, aligned
from streampz.model.inputs import Inputs, Survey
from streampz.model.members import Member
from streampz.photometry import MAGNITUDES_PER_LN
from streampz.training import variation
from streampz.training.adaptation import at_depth
from streampz.training.bands import Bands
from streampz.training.drawing import generator, resample
from streampz.training.examples import Examples
from streampz.training.presets import PRESETS, Preset
from streampz.training.recipe import Recipe
from streampz.training.simulation.simulator import Simulator

FOLDS = 5
TYPICAL = 10_000  # examples that stand for all, where scales and templates are fitted
MAX_VALIDATED, MAX_MISCALIBRATED = 16_000, 6000  # galaxies as observed, and with other zero points
# On a fine grid fewer galaxies are validated, which bounds the memory of their PDFs.
VALIDATED_POINTS = 6_500_000
SPOILT_COPIES, SPOILT_WEIGHT = 700, 0.3  # for each pattern in the bands; and what each counts for
SPOILT_WARY = 1 / 3  # beside a lost band, an offset in the others matters this much less
DENSITY_FLOOR = 1e-3  # as a share of a flat PDF
MIXTURE_ROUNDS = 200

Result = TypeVar("Result")


class Lessons(NamedTuple):
    """Varied copies of the examples, in proportion to their weights."""

    flat: Array  # their attributes, (n, 3 * n_bands)
    z: Array
    group: Array


class Validation(NamedTuple):
    """The galaxies on which members and combinations are scored out of bag.

    First come examples as observed, then copies with other zero points, and last copies with
    bands lost or noisy.
    """

    examples: Examples
    inputs: Inputs
    group: Array
    weight: Array
    observed: slice  # the rows of the first kind
    unspoilt: slice  # and of the first two

    @property
    def z(self) -> Array:
        return self.examples.z

    @property
    def fold(self) -> Array:
        return self.group % FOLDS

    @property
    def observed_inputs(self) -> Inputs:
        return self.inputs.take(self.observed)


class Findings(NamedTuple):
    """What was learnt of the target, band by band. Each is None where it could not be measured."""

    # Magnitudes by which it is fainter than the spectra, or than the simulator.
    offsets: Array | None = None
    depths: Array | None = None  # its errors over the spectra's

    @property
    def gain(self) -> Array:
        """What brings fluxes to the target's zero points."""
        return np.ones(1) if self.offsets is None else np.exp(-self.offsets / MAGNITUDES_PER_LN)


class Trained(NamedTuple):
    member: Member
    out_of_bag: Array  # the validation galaxies' PDFs
    facts: Mapping[str, Any] = {}  # for the manifest


@dataclass(frozen=True)
class TrainingSet:
    """The examples are the spectra, in the target's zero points, and then simulated galaxies."""

    recipe: Recipe
    grid: Grid
    bands: Bands
    survey: Survey
    examples: Examples
    weight: Array
    n_real: int
    executor: Executor
    simulator: Simulator | None = None
    # (n_real, n_draws): the simulator's spectra that each real galaxy may have.
    spectrum: Array | None = None
    depth_ratios: Array | None = None  # (n_real, n_bands): the target's errors over their own
    off_grid: Examples | None = None  # simulated galaxies past the grid's end
    off_grid_odds: float = 0.0  # theirs to the examples
    wary: float = 0.0  # the chance that the galaxies to be served have other zero points
    has_target: bool = False
    findings: Findings = field(default_factory=Findings)

    @property
    def preset(self) -> Preset:
        return PRESETS[self.recipe.preset]

    @property
    def other_sky(self) -> bool:
        """Whether the walls and voids of the spectra's field are to be forgotten."""
        return self.preset.adjusted and not self.recipe.follow_nz

    @property
    def foreign_share(self) -> float:
        """Of the lessons, those with another pipeline's errors."""
        is_unknown = self.wary and not self.has_target
        return variation.FOREIGN if is_unknown else variation.FOREIGN_IF_KNOWN

    @property
    def size(self) -> int:
        """How many galaxies the examples amount to."""
        return round(self.weight.sum())

    def rng(self, purpose: str, *numbers: int) -> Generator:
        return generator(self.recipe.seed, purpose, *numbers)

    def map(self, task: Callable[..., Result], *items: Iterable) -> list[Result]:
        return list(self.executor.map(task, *items))

    @cached_property
    def group(self) -> Array:
        """Examples of one group are held out together, so that learning a wall earns nothing."""
        groups = self.rng("groups").permutation(len(self.weight))
        if self.other_sky:
            groups[: self.n_real] = variation.slices(self.examples.z[: self.n_real])
        return groups

    @cached_property
    def typical_rows(self) -> Array:
        return resample(self.weight, min(TYPICAL, len(self.weight)), self.rng("typical"))

    @cached_property
    def typical(self) -> Inputs:
        """Some examples that stand for all of them."""
        examples = self.as_served(self.typical_rows, self.rng("depths"))
        return self.survey.inputs(*examples.photometry)

    def as_served(self, rows: Array, rng: Generator, moved: bool = False) -> Examples:
        """Copies of these examples at the target's depth.

        If `moved`, the real ones are at other redshifts too.
        """
        examples = self.examples.take(rows)
        is_real = rows < self.n_real
        real, real_rows = examples.take(is_real), rows[is_real]
        if moved and self.simulator and self.spectrum is not None:
            draw = rng.integers(self.spectrum.shape[1], size=len(real_rows))
            spectrum = self.spectrum[real_rows, draw]
            real = variation.moved(real, self.simulator.galaxies, spectrum, rng)
        elif moved:
            real = variation.blurred(real, rng)
        if self.depth_ratios is not None:
            real = at_depth(real, self.depth_ratios[real_rows], rng)
        examples.put(is_real, real)
        return examples._replace(z=examples.z.clip(self.grid.z_min, self.grid.z_max))

    def varied(
        self,
        rows: Array,
        rng: Generator,
        noise: float,
        wary: float,
        spoilt: bool,
    ) -> Examples:
        """Copies that are perturbed by `noise` times their errors.

        A share `wary` get other zero points. With `spoilt`, some also get another pipeline's
        errors, or lose bands.
        """
        examples = self.as_served(rows, rng, moved=self.other_sky)
        if noise:
            examples = variation.perturbed(examples, noise, rng)
        variation.change_some(examples, wary, self.miscalibrated, rng)
        if spoilt:
            variation.change_some(examples, self.foreign_share, self.foreign, rng)
            variation.change_some(examples, variation.SPOILT, variation.spoilt, rng)
        return examples

    def lessons(
        self,
        count: int,
        rng: Generator,
        noise: float,
        wary: float,
        spoilt: bool = True,
    ) -> Lessons:
        rows = resample(self.weight, count, rng)
        examples = self.varied(rows, rng, noise, wary, spoilt)
        return Lessons(self.survey.inputs(*examples.photometry).flat, examples.z, self.group[rows])

    def miscalibrated(
        self,
        examples: Examples,
        rng: Generator,
        scales: tuple[float, float] = variation.CALIBRATION,
    ) -> Examples:
        """With other zero points, whose `scales` are those of the ultraviolet and the optical."""
        scale = np.interp(self.bands.centres, variation.CALIBRATION_WAVELENGTHS, scales)
        return variation.miscalibrated(examples, scale, rng)

    def foreign(self, examples: Examples, rng: Generator) -> Examples:
        """With another pipeline's errors, and the other zero points that come with those."""
        examples = variation.foreign(examples, self.survey.depth_njy, rng)
        if not self.wary:
            return examples
        return self.miscalibrated(examples, rng, variation.FOREIGN_CALIBRATION)

    @cached_property
    def validation(self) -> Validation:
        """Of real galaxies alone, unless there are none."""
        rng = self.rng("validation")
        available = self.n_real or len(self.weight)
        affordable = max(VALIDATED_POINTS // self.grid.points, MAX_MISCALIBRATED)
        observed = np.arange(min(available, MAX_VALIDATED, affordable))
        shifted = observed[: MAX_MISCALIBRATED if self.wary else 0]
        spoilt_copies = min(SPOILT_COPIES * (len(self.bands.names) + 1), 2 * available)
        spoilt = resample(np.ones(available), spoilt_copies, rng)

        as_observed = self.as_served(observed, rng)
        to_shift = self.as_served(shifted, rng)
        to_spoil = self.as_served(spoilt, rng)
        variation.change_some(to_spoil, SPOILT_WARY * self.wary, self.miscalibrated, rng)
        parts = as_observed, self.miscalibrated(to_shift, rng), variation.spoilt(to_spoil, rng)
        examples = Examples.join(*parts)

        rows = np.r_[observed, shifted, spoilt]
        shifted_share = self.wary * len(observed) / max(len(shifted), 1)
        sizes = [len(part.z) for part in parts]
        shares = np.repeat([1 - self.wary, shifted_share, SPOILT_WEIGHT], sizes)
        return Validation(
            examples,
            self.survey.inputs(*examples.photometry),
            group=self.group[rows],
            weight=self.weight[rows] / self.weight[observed].mean() * shares,
            observed=slice(len(observed)),
            unspoilt=slice(len(observed) + len(shifted)),
        )

    def empty_pdfs(self, count: int | None = None) -> Array:
        """A block of PDFs, by default one for each validation galaxy."""
        return aligned(len(self.validation.z) if count is None else count, self.grid.width)

    def densities(self, pdfs: Array, rows: Array | slice = slice(None)) -> Array:
        """These validation galaxies' PDFs at their true redshifts.

        A floor keeps any one galaxy from outweighing the rest.
        """
        floor = DENSITY_FLOOR / (self.grid.z_max - self.grid.z_min)
        return pdf.density(pdfs, self.grid, self.validation.z[rows]) + floor

    def loss(self, pdfs: Array, rows: Array | slice = slice(None)) -> float:
        """What widths and weights are chosen by.

        The CDE loss looks after a PDF's core, and the likelihood after its tails.
        """
        weight = self.validation.weight[rows]
        cde_losses = pdf.cde_losses(pdfs, self.grid, self.validation.z[rows])
        log_likelihood = np.average(np.log(self.densities(pdfs, rows)), weights=weight)
        return float(np.arcsinh(np.average(cde_losses, weights=weight)) - log_likelihood)


def mixture_weights(densities: Array, weight: Array) -> Array:
    """The most likely shares for (n_parts, n_galaxies), by expectation-maximisation."""
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(MIXTURE_ROUNDS):
        shares *= densities @ (weight / (shares @ densities)) / weight.sum()
    return shares
