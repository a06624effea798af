"""From spectra, a target, both or neither to a training set."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

import numpy as np

from streampz.errors import InputError
from streampz.grid import Grid
from streampz.kernels.buffers import Array
from streampz.model.locus import DRIFT_TO_CORRECT
from streampz.photometry import MAGNITUDES_PER_LN, Galaxies
from streampz.training.adaptation import at_depth, places, weigh
from streampz.training.bands import Bands
from streampz.training.examples import Examples, resample
from streampz.training.locus import MOST_GALAXIES, fit_locus
from streampz.training.presets import PRESETS
from streampz.training.recipe import Recipe
from streampz.training.sample import Findings, TrainingSet, generator
from streampz.training.simulation.noise import Noise
from streampz.training.simulation.population import BUNDLED
from streampz.training.simulation.simulator import Simulator, Sky
from streampz.training.simulation.tuning import MOST_TUNED, Known, likely_spectra
from streampz.training.survey import fit_survey, unknown_survey, with_covariance

MIN_GALAXIES = 50  # fewer spectra only tune the simulator
FILLING, SIMULATED = 40_000, 150_000  # galaxies, beside spectra and with none
SIMULATED_SIZE = 10_000  # what the latter amount to
MOST_OFF_GRID = 5000
SPECTRA_A_GALAXY = 4
WARY, WARY_WITH_TARGET = 0.5, 0.38  # the chance that the galaxies to be served have other zero points


def prepare(
    spectra: Galaxies | None, target: Galaxies | None, recipe: Recipe, bands: Bands, executor: Executor
) -> TrainingSet:
    assert recipe.grid
    rng = generator(recipe.seed, "preparation")
    enough = spectra is not None and len(spectra) >= MIN_GALAXIES
    catalog = target or (spectra if enough else None)
    survey = fit_survey(catalog.photometry) if catalog else unknown_survey(len(bands.names))
    real = Examples.of(spectra, survey) if spectra else Examples.none(len(bands.names))
    weight = (
        np.ones(len(real.z)) if spectra is None or spectra.weight is None else spectra.weight / spectra.weight.mean()
    )
    served = Examples.of(target, survey) if target else None
    is_wary = PRESETS[recipe.preset].adjusted and not recipe.follow_nz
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
        wary=is_wary * (WARY_WITH_TARGET if served else WARY),
    )
    sample = _within_grid((_around_spectra if enough else _from_simulation)(sample, served, rng), rng)
    typical = sample.as_served(sample.typical_rows, rng)
    return replace(sample, survey=with_covariance(survey, *typical.photometry))


def _around_spectra(sample: TrainingSet, served: Examples | None, rng: np.random.Generator) -> TrainingSet:
    """The spectra as the target would show them, and simulated galaxies where they are few."""
    if served:
        sample = _as_target(sample, served, rng)
    real, simulated = sample.examples, Examples.none(len(sample.bands.names))
    if sample.bands.filters and sample.preset.adjusted:
        sky = Sky(served or real.take(slice(FILLING)), sample.survey.depth_njy, reaches_past=not served)
        simulator, _ = _simulator(sample, sky).tuned(Known(*real.take(slice(MOST_TUNED)), sample.weight[:MOST_TUNED]))
        simulated, sample = simulator.draw_galaxies(FILLING, rng), replace(sample, simulator=simulator)
        if sample.other_sky:
            known = Known(*real, sample.weight)
            spectrum = likely_spectra(simulator.galaxies, known, sky.detection, SPECTRA_A_GALAXY, rng)
            sample = replace(sample, spectrum=spectrum)
    elif not served:
        return sample

    def place(examples: Examples) -> Array:
        attributes = sample.survey.inputs(*examples.photometry).attributes
        return places(attributes, sample.bands.order, sample.bands.reference)

    seen = real if sample.depth_ratios is None else at_depth(real, sample.depth_ratios, rng)
    examples = Examples.join(real, simulated)
    weight = weigh(place(seen), sample.weight, place(simulated), place(served) if served else None, examples.z, rng)
    return replace(sample, examples=examples, weight=weight)


def _as_target(sample: TrainingSet, served: Examples, rng: np.random.Generator) -> TrainingSet:
    """Bring the spectra to the target's zero points, and note how their errors differ from its."""
    offsets = _offsets(sample, sample.examples, served, rng)
    real = sample.examples.scaled(Findings(offsets).gain)
    theirs, ours = (Noise.of(*own.photometry, sample.survey.depth_njy) for own in (served, real.take(slice(FILLING))))
    ratios = theirs.typical(real.flux_njy) / ours.typical(real.flux_njy)
    return replace(sample, examples=real, depth_ratios=ratios, findings=Findings(offsets, np.median(ratios, axis=0)))


def _from_simulation(sample: TrainingSet, served: Examples | None, rng: np.random.Generator) -> TrainingSet:
    """Simulated galaxies alone. A handful of spectra gives their zero points, and otherwise the target does."""
    simulator, offsets = _simulator(sample, Sky(served, sample.survey.depth_njy)), None
    if sample.n_real:
        simulator, zero_points = simulator.tuned(Known(*sample.examples, sample.weight))
        offsets = -MAGNITUDES_PER_LN * (zero_points - np.median(zero_points))
    elif served:
        offsets = _offsets(sample, simulator.draw_galaxies(MOST_GALAXIES, rng), served, rng)
        simulator = simulator.shifted(np.log(Findings(offsets).gain))
    examples, weight = simulator.draw_galaxies(SIMULATED, rng), np.full(SIMULATED, SIMULATED_SIZE / SIMULATED)
    return replace(sample, examples=examples, weight=weight, n_real=0, simulator=simulator, findings=Findings(offsets))


def _simulator(sample: TrainingSet, sky: Sky) -> Simulator:
    recipe, bands = sample.recipe, sample.bands
    templates = bands.templates if recipe.templates else ()
    return replace(Simulator.of(bands.filters, sky, Path(recipe.population or BUNDLED), templates), hosts=recipe.hosts)


def _offsets(sample: TrainingSet, examples: Examples, served: Examples, rng: np.random.Generator) -> Array | None:
    """How much fainter each band is in the target than in these examples."""
    attributes = sample.survey.as_measured(*examples.take(slice(MOST_GALAXIES)).photometry).attributes
    locus = fit_locus(attributes, sample.bands.order, sample.bands.reference, rng)
    return locus.offsets(sample.survey.as_measured(*served.photometry), DRIFT_TO_CORRECT)


def _within_grid(sample: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """Simulated galaxies past the grid's end only teach the classifier to flag their like."""
    z, weight = sample.examples.z, sample.weight
    inside = (z >= sample.grid.z_min) & (z <= sample.grid.z_max)
    if not weight[inside].any():
        raise InputError(f"no simulated galaxy lies between redshifts {sample.grid.z_min:g} and {sample.grid.z_max:g}")
    odds = weight[~inside].sum() / weight[inside].sum()
    off_grid = sample.examples.take(resample(weight * ~inside, MOST_OFF_GRID, rng)) if odds else None
    examples = sample.examples.take(inside)
    return replace(sample, examples=examples, weight=weight[inside], off_grid=off_grid, off_grid_odds=odds)
