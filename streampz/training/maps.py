"""Training self-organising maps: the atlas's spheres, and the flat map of combination cells."""

import healpy
import numpy as np

from streampz.cells import CELLS, SIDE, Cells
from streampz.lanes import Array
from streampz.members.atlas import Atlas
from streampz.som import Maps
from streampz.training import features as f
from streampz.training.pooling import MAX_BAG, Ballot, bootstrap, draw, fit_pool, voters_to_train
from streampz.training.sample import Sample

EPOCHS = 12
MAPS, PAPER_MAPS, DRAWS = 6, 32, 24
GALAXIES_A_CELL = 6
INSIDE = 0.998  # the share of a cell's galaxies within its radius; magnitude limits hold as many


def neighbourhoods(distances: Array, narrowest: float) -> list[Array]:
    """Gaussians in the distance between cells, shrinking geometrically over the epochs."""
    widths = np.geomspace(distances.max() / 4, narrowest, EPOCHS)
    return [np.exp(np.maximum(-0.5 * (distances / width) ** 2, -40)).astype(np.float32) for width in widths]


def organise(points: Array, kernels: list[Array], rng: np.random.Generator) -> Array:
    """Kohonen's batch algorithm: each cell moves to the mean of the points that match it and its neighbours."""
    cells = points[rng.integers(len(points), size=len(kernels[0]))]
    for kernel in kernels:
        best = nearest(points, cells)
        sums = np.column_stack([np.bincount(best, w, len(cells)) for w in (None, *points.T)]).astype(np.float32)
        pooled = kernel @ sums
        cells = pooled[:, 1:] / pooled[:, :1]
    return cells


def nearest(points: Array, cells: Array) -> Array:
    return Maps.of(cells[None]).match(points)[0]


def train_atlas(sample: Sample) -> tuple[Atlas, Array]:
    if sample.paper:
        columns = f.matrix(f.paper_features(sample))
    else:
        colours = f.colours(sample)
        mixed = (f.scaled(sample, colours) + f.whitened(sample, colours)) / 2
        columns = np.c_[mixed, 0.7 * f.scaled(sample, f.magnitude(sample))]
    projection = f.project(sample, columns, margin=1)
    probes, served = projection(sample.probes.attributes), PAPER_MAPS if sample.paper else MAPS
    side = int(np.clip(np.sqrt(len(sample) / GALAXIES_A_CELL / 12), 2, 16 if sample.paper else 8)) // 2 * 2
    centres = np.column_stack(healpy.pix2vec(side, np.arange(healpy.nside2npix(side))))
    kernels = neighbourhoods(np.arccos((centres @ centres.T).clip(-1, 1)), 0.3 * healpy.nside2resol(side))

    def grow(number: int) -> tuple[Array, Array, Ballot]:
        rng = sample.rng("map", number)
        bag = bootstrap(sample, rng)
        points = projection((sample.altered(bag, rng, noise=1) if sample.paper else sample.inputs.take(bag)).attributes)
        points = points[:, : projection.count].copy()
        if sample.paper:  # the default's features are too few to leave any out
            points[:, rng.permutation(projection.count)[: projection.count // 3]] = 0
        cells = organise(points, kernels, rng)
        occupied = np.bincount(nearest(points, cells), minlength=len(cells)) > 0
        single = Maps.of(cells[None], occupied[None])
        draws = draw(single.match(points)[0], sample.z[bag], sample.grid, (single.size, DRAWS), rng)
        return cells, occupied, Ballot(draws, single.match(probes)[0], bag)

    *parts, ballots = zip(*sample.map(grow, range(voters_to_train(sample, served))), strict=True)
    pool, pdfs = fit_pool(sample, ballots, served)
    return Atlas(projection, Maps.of(*(np.array(part[:served]) for part in parts)), pool), pdfs


def train_cells(sample: Sample) -> Cells:
    features = f.paper_features(sample) if sample.paper else f.magnitude(sample) | f.colours(sample)
    projection = f.project(sample, f.scaled(sample, features), margin=10)
    attributes = sample.inputs.attributes[:MAX_BAG]
    points = np.ascontiguousarray(projection(attributes)[:, : projection.count])
    places = np.column_stack(np.divmod(np.arange(CELLS), SIDE))
    centres = organise(
        points, neighbourhoods(np.linalg.norm(places[:, None] - places, axis=2), 0.5), sample.rng("cells")
    )
    cell = nearest(points, centres)
    distance = np.linalg.norm(points - centres[cell], axis=1)
    typical = (np.bincount(cell, distance, CELLS) + 3 * distance.mean()) / (np.bincount(cell, minlength=CELLS) + 3)
    radii = typical * np.quantile(distance / typical[cell], INSIDE)
    magnitudes, _, missing = np.split(attributes, 3, axis=1)
    limits = np.nanquantile(np.where(missing, np.nan, magnitudes), [(1 - INSIDE) / 2, (1 + INSIDE) / 2], axis=0)
    maps = Maps.of(centres[None])
    return Cells(projection, maps, centres, radii.astype(np.float32), limits.astype(np.float32, order="C"))
