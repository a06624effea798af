"""From spectra, a target, both or neither to a training set."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from streampz.errors import InputError
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.locus import DRIFT_TO_CORRECT
from streampz.photometry import MAGNITUDES_PER_LN, Galaxies
from streampz.training.adaptation import at_depth, places, weigh
from streampz.training.bands import Bands
from streampz.training.drawing import generator, resample
from streampz.training.examples import Examples
from streampz.training.locus import MOST_GALAXIES, fit_locus
from streampz.training.presets import PRESETS
from streampz.training.recipe import Recipe
from streampz.training.sample import Findings, TrainingSet
from streampz.training.simulation.noise import Noise
from streampz.training.simulation.population import BUNDLED
from streampz.training.simulation.simulator import Simulator
from streampz.training.simulation.sky import Sky
from streampz.training.simulation.tuning import MOST_TUNED, Known, likely_spectra
from streampz.training.survey import fit_survey, unknown_survey, with_covariance

MIN_GALAXIES = 50  # fewer spectra only tune the simulator
FILLING = 40_000  # galaxies that are simulated beside spectra
SIMULATED = 150_000  # and with none,
SIMULATED_SIZE = 10_000  # when they amount to this many spectra
MOST_FOR_NOISE = 40_000  # spectra from which magnitudes and errors are learnt
MOST_OFF_GRID = 5000
SPECTRA_A_GALAXY = 4  # draws from the simulator's spectra that fit a real galaxy
# The chance that the galaxies to be served have other zero points.
WARY, WARY_WITH_TARGET = 0.5, 0.38


def prepare(
    spectra: Galaxies | None,
    target: Galaxies | None,
    recipe: Recipe,
    bands: Bands,
    executor: Executor,
) -> TrainingSet:
    assert recipe.grid
    rng = generator(recipe.seed, "preparation")
    enough = spectra is not None and len(spectra) >= MIN_GALAXIES
    catalog = target or (spectra if enough else None)
    survey = fit_survey(catalog.photometry) if catalog else unknown_survey(len(bands.names))
    real = Examples.of(spectra, survey) if spectra else Examples.none(len(bands.names))
    weight = np.ones(len(real.z))
    if spectra is not None and spectra.weight is not None:
        weight = spectra.weight / spectra.weight.mean()
    served = Examples.of(target, survey) if target else None
    wary = 0.0
    if PRESETS[recipe.preset].adjusted and not recipe.follow_nz:
        wary = WARY_WITH_TARGET if served else WARY
    sample = TrainingSet(
        recipe,
        Grid(*recipe.grid),
        replace(bands, usual=survey.usual),
        survey,
        real,
        weight,
        n_real=len(weight),
        executor=executor,
        has_target=served is not None,
        wary=wary,
    )
    add_simulation = _around_spectra if enough else _from_simulation
    sample = _within_grid(add_simulation(sample, served, rng), rng)
    typical = sample.as_served(sample.typical_rows, rng)
    return replace(sample, survey=with_covariance(survey, *typical.photometry))


def _around_spectra(sample: TrainingSet, served: Examples | None, rng: Generator) -> TrainingSet:
    """The spectra as the target would show them, and simulated galaxies where they are few."""
    if served:
        sample = _as_target(sample, served, rng)
    real, simulated = sample.examples, Examples.none(len(sample.bands.names))
    if sample.bands.filters and sample.preset.adjusted:
        sample, simulated = _simulate_beside(sample, served, rng)
    elif not served:
        return sample

    def place(examples: Examples) -> Array:
        attributes = sample.survey.inputs(*examples.photometry).attributes
        return places(attributes, sample.bands.order, sample.bands.reference)

    seen = real if sample.depth_ratios is None else at_depth(real, sample.depth_ratios, rng)
    examples = Examples.join(real, simulated)
    target = place(served) if served else None
    weight = weigh(place(seen), sample.weight, place(simulated), target, examples.z, rng)
    return replace(sample, examples=examples, weight=weight)


def _simulate_beside(
    sample: TrainingSet,
    served: Examples | None,
    rng: Generator,
) -> tuple[TrainingSet, Examples]:
    """The sample with a simulator that is tuned to its spectra, and galaxies drawn from that."""
    catalog = served or sample.examples.take(slice(MOST_FOR_NOISE))
    sky = Sky(catalog, sample.survey.depth_njy, reaches_past=not served)
    known = Known(*sample.examples, sample.weight)
    simulator, _ = _simulator(sample, sky).tuned(known.take(slice(MOST_TUNED)))
    simulated = simulator.draw_galaxies(FILLING, rng)
    spectrum = None
    if sample.other_sky:
        spectrum = likely_spectra(simulator.galaxies, known, sky.detection, SPECTRA_A_GALAXY, rng)
    return replace(sample, simulator=simulator, spectrum=spectrum), simulated


def _as_target(sample: TrainingSet, served: Examples, rng: Generator) -> TrainingSet:
    """Bring the spectra to the target's zero points, and note how their errors differ from its."""
    offsets = _offsets(sample, sample.examples, served, rng)
    real = sample.examples.scaled(Findings(offsets).gain)
    depth_njy = sample.survey.depth_njy
    of_target = Noise.of(*served.photometry, depth_njy)
    of_spectra = Noise.of(*real.take(slice(MOST_FOR_NOISE)).photometry, depth_njy)
    ratios = of_target.typical(real.flux_njy) / of_spectra.typical(real.flux_njy)
    findings = Findings(offsets, depths=np.median(ratios, axis=0))
    return replace(sample, examples=real, depth_ratios=ratios, findings=findings)


def _from_simulation(sample: TrainingSet, served: Examples | None, rng: Generator) -> TrainingSet:
    """Simulated galaxies alone.

    A handful of spectra gives their zero points, and otherwise the target does.
    """
    simulator = _simulator(sample, Sky(served, sample.survey.depth_njy))
    offsets = None
    if sample.n_real:
        simulator, zero_points = simulator.tuned(Known(*sample.examples, sample.weight))
        offsets = -MAGNITUDES_PER_LN * (zero_points - np.median(zero_points))
    elif served:
        offsets = _offsets(sample, simulator.draw_galaxies(MOST_GALAXIES, rng), served, rng)
        simulator = simulator.shifted(np.log(Findings(offsets).gain))
    return replace(
        sample,
        examples=simulator.draw_galaxies(SIMULATED, rng),
        weight=np.full(SIMULATED, SIMULATED_SIZE / SIMULATED),
        n_real=0,
        simulator=simulator,
        findings=Findings(offsets),
    )


def _simulator(sample: TrainingSet, sky: Sky) -> Simulator:
    recipe, bands = sample.recipe, sample.bands
    templates = bands.templates if recipe.templates else ()
    simulator = Simulator.of(bands.filters, sky, Path(recipe.population or BUNDLED), templates)
    return replace(simulator, hosts=recipe.hosts)


def _offsets(
    sample: TrainingSet,
    examples: Examples,
    served: Examples,
    rng: Generator,
) -> Array | None:
    """How much fainter each band is in the target than in these examples."""
    some = examples.take(slice(MOST_GALAXIES))
    attributes = sample.survey.as_measured(*some.photometry).attributes
    locus = fit_locus(attributes, sample.bands.order, sample.bands.reference, rng)
    return locus.offsets(sample.survey.as_measured(*served.photometry), DRIFT_TO_CORRECT)


def _within_grid(sample: TrainingSet, rng: Generator) -> TrainingSet:
    """Simulated galaxies past the grid's end only teach the classifier to flag their like."""
    grid, examples, weight = sample.grid, sample.examples, sample.weight
    inside = (examples.z >= grid.z_min) & (examples.z <= grid.z_max)
    if not weight[inside].any():
        raise InputError(f"no simulated galaxy lies between redshifts {grid.z_min:g} and {grid.z_max:g}")
    odds = weight[~inside].sum() / weight[inside].sum()
    off_grid = examples.take(resample(weight * ~inside, MOST_OFF_GRID, rng)) if odds else None
    sample = replace(sample, off_grid=off_grid, off_grid_odds=odds)
    return replace(sample, examples=examples.take(inside), weight=weight[inside])
