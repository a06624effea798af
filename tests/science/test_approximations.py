"""What speed costs: each shortcut against the exact result, as the mean total variation between their PDFs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streampz import profiles
from streampz.grid import Grid
from streampz.model.members.network import Network
from streampz.model.sharpening import normalise
from streampz.training import Recipe, pipeline
from streampz.training.bands import Bands
from streampz.training.members import atlas, forest, student, teachers, templates
from streampz.training.sources import load_filters, load_templates
from tests.conftest import bundled

RECIPE = Recipe.build("lsst")


@pytest.fixture(scope="module")
def sample():
    grid, known = Grid(*RECIPE.grid), profiles.extract(bundled("dc2", "train", every=5), RECIPE.bands)
    with ThreadPoolExecutor(2) as pool:
        yield pipeline.prepare(pipeline.select(known, grid, True)[0], None, RECIPE, Bands.of(RECIPE), pool)


@pytest.fixture(scope="module")
def pdfs(sample, galaxies):
    inputs = sample.survey.inputs(galaxies.photometry.flux_njy, galaxies.photometry.err_njy)

    def of(member):
        out = sample.empty_pdfs(len(galaxies))
        member.fill(inputs, out)
        return normalise(out, sample.grid)

    return of


def variation(a, b, grid):
    return (abs(a - b) @ grid.nodes.weights).mean() / 2


@pytest.mark.parametrize(("module", "train"), [(forest, forest.train), (atlas, atlas.train)], ids=["forest", "atlas"])
def test_a_few_quantiles_stand_for_all_of_a_groups_redshifts(module, train, sample, pdfs, monkeypatch):
    served = pdfs(train(sample)[0])
    monkeypatch.setattr(module, "DRAWS", 512)
    assert 0 < variation(served, pdfs(train(sample)[0]), sample.grid) < 0.04


def test_the_templates_own_grid_is_fine_enough(sample, pdfs, monkeypatch):
    def member():
        library = templates.Library.of(load_templates(None), load_filters(RECIPE.filters), sample.grid, between=1)
        return library.member(sample.grid, sample.bands.reference, floor=0.05)

    served = pdfs(member())
    monkeypatch.setattr(templates, "LOG_STEP", 0.001)
    assert 0 < variation(served, pdfs(member()), sample.grid) < 0.02


def test_the_student_says_what_its_teachers_do(sample, pdfs):
    taught = teachers.train_teachers(sample)
    each = np.array([pdfs(Network(taught.features, layers, taught.axis)) for layers in taught.layers])
    together = np.tensordot(taught.weights, each, 1)
    assert variation(pdfs(student.train(sample, taught)[0]), together, sample.grid) < 0.05
    assert variation(each[0], together, sample.grid) > 0.1
