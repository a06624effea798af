"""The steps of a training run, in order."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from streampz._util.threads import cores
from streampz.classes import interlopers
from streampz.errors import InputError
from streampz.grid import Grid
from streampz.model import Model
from streampz.model.classifier import Classifier
from streampz.photometry import Galaxies
from streampz.training import assembly
from streampz.training.bands import Bands
from streampz.training.classifier import train_classifier
from streampz.training.defaults import complete
from streampz.training.fingerprints import digest_inputs, recorded
from streampz.training.members import TRAINERS
from streampz.training.preparation import prepare
from streampz.training.presets import PRESETS
from streampz.training.recipe import Recipe
from streampz.training.sample import Trained, TrainingSet
from streampz.training.sealing import seal_model
from streampz.training.selection import select, usable_target

LIBRARIES = ("streampz", "numpy", "scipy", "numba", "scikit-learn", "healpy", "speclite")

# It is told the step that starts, how many are done, and how many there are.
Progress = Callable[[str, int, int], None]


def train(
    galaxies: Galaxies | None,
    recipe: Recipe,
    threads: int | None = None,
    progress: Progress | None = None,
    target: Galaxies | None = None,
) -> Model:
    """The same galaxies, target, recipe and seed give the same digest, on any number of threads."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    recipe = complete(galaxies, recipe, target)
    assert recipe.grid
    grid, bands, preset = Grid(*recipe.grid), Bands.of(recipe), PRESETS[recipe.preset]
    manifest: dict[str, Any] = {
        "fingerprint": digest_inputs(galaxies, target, recipe, bands),
        "recipe": recorded(recipe, bands),
        "versions": {name: version(name) for name in LIBRARIES},
    }
    spectra = stars_and_quasars = None
    if galaxies is not None:
        stars_and_quasars = galaxies[interlopers(galaxies.classes, len(galaxies))]
        can_simulate = bool(bands.filters) and preset.adjusted
        spectra, manifest["left_out"] = select(galaxies, grid, can_simulate)
    if served := target or galaxies:
        manifest["photometry"] = served.convention.to_dict()

    names = [name for name in preset.members if name != "templates" or bands.filters]
    steps = ["examples", *names, "combinations"]

    def start(step: str) -> None:
        if progress:
            progress(step, steps.index(step), len(steps))

    # A BLAS rounds differently on several threads, so the threads are ours.
    with threadpool_limits(1), ThreadPoolExecutor(threads or cores()) as executor:
        if spectra is None and not preset.adjusted:
            return assembly.plain_bpz(bands, grid, manifest)
        start("examples")
        if target is not None:
            target = usable_target(target)
        sample = prepare(spectra, target, recipe, bands, executor)
        trained, classifier = train_members(sample, names, start, stars_and_quasars)
        start("combinations")
        ensemble, combinations = assembly.assemble(sample, trained, classifier)
        for member in trained:
            manifest |= member.facts
        return seal_model(sample, ensemble, combinations, manifest, spectra, target)


def train_members(
    sample: TrainingSet,
    names: list[str],
    start: Callable[[str], None],
    stars_and_quasars: Galaxies | None,
) -> tuple[list[Trained], Classifier | None]:
    """Train the named members and the classifier.

    The last member starts first: the network ends on one thread, which leaves the rest to the
    others.
    """
    sample.validation, sample.typical  # noqa: B018  (made once, before two threads ask)
    with ThreadPoolExecutor(1) as background:
        last = background.submit(TRAINERS[names[-1]], sample)
        trained = []
        for name in names[:-1]:
            start(name)
            trained.append(TRAINERS[name](sample))
        classifier = sample.executor.submit(train_classifier, sample, stars_and_quasars)
        start(names[-1])
        return [*trained, last.result()], classifier.result()
