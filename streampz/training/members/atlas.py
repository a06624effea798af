"""Training the atlas, section 2.2: self-organising maps on HEALPix spheres."""

import healpy
import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.som import Maps, nearest
from streampz.model.members.atlas import Atlas
from streampz.training.kohonen import neighbourhoods, organise
from streampz.training.members import features as f
from streampz.training.members.pooling import Bags, Ballot, draw, fit_pool
from streampz.training.sample import Trained, TrainingSet

DRAWS = 24
MAGNITUDE_WEIGHT = 0.7  # beside a colour's, in the distances between galaxies
MARGIN = 1  # standard deviations past the training set's range, to which features are followed
GALAXIES_A_CELL = 6
BASE_PIXELS = 12  # a HEALPix sphere has this many times its side squared
NARROWEST = 0.3  # the last neighbourhood, in cells


def train(sample: TrainingSet) -> Trained:
    preset = sample.preset
    projection = f.project(sample, _columns(sample), MARGIN)
    validation = projection(sample.validation.inputs.flat)
    epochs = _sphere(sample)
    bags = Bags(sample, "map", preset.maps)

    def grow(number: int) -> tuple[Array, Array, Ballot]:
        rng = sample.rng("organising", number)
        bag, unseen = bags(number)
        points = f.narrow(projection, bag.flat)
        if hidden := int(preset.hidden_share * projection.n_features):
            points[:, rng.permutation(projection.n_features)[:hidden]] = 0
        cells = organise(points, epochs, rng)
        occupied = np.bincount(nearest(points, cells), minlength=len(cells)) > 0
        single = Maps.of(cells[None], occupied[None])
        draws = draw(single.match(points)[0], bag.z, sample.grid, (single.size, DRAWS), rng)
        return cells, occupied, Ballot(draws, single.match(validation)[0], unseen)

    cells, occupied, ballots = zip(*sample.map(grow, bags.voters), strict=True)
    pool, pdfs = fit_pool(sample, ballots, preset.maps)
    maps = Maps.of(np.array(cells[: preset.maps]), np.array(occupied[: preset.maps]))
    return Trained(Atlas(projection, maps, pool), pdfs)


def _columns(sample: TrainingSet) -> Array:
    if sample.preset.raw_features:
        return f.matrix(f.paper_features(sample))
    magnitude = MAGNITUDE_WEIGHT * f.scaled(sample, f.magnitude(sample))
    return np.c_[f.half_whitened_colours(sample), magnitude]


def _sphere(sample: TrainingSet) -> list[Array]:
    """The neighbourhoods on a sphere with as many cells as the training set can fill."""
    side = np.sqrt(sample.size / GALAXIES_A_CELL / BASE_PIXELS)
    side = int(np.clip(side, 2, sample.preset.finest_side)) // 2 * 2
    centres = np.column_stack(healpy.pix2vec(side, np.arange(healpy.nside2npix(side))))
    angles = np.arccos((centres @ centres.T).clip(-1, 1))
    return neighbourhoods(angles, NARROWEST * healpy.nside2resol(side))
