"""Growing the forest, with scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from streampz.model.members.forest import FEATURE_BITS, Forest, Trees
from streampz.training.members import features as f
from streampz.training.members.pooling import Bags, Ballot, draw, fit_pool
from streampz.training.sample import Trained, TrainingSet

DRAWS = 8
SPLIT_SHARE = 1 / 3  # of the features, that are tried at each split unless the preset says


def features(sample: TrainingSet) -> f.Features:
    if sample.preset.raw_features:
        return f.paper_features(sample)
    chain = f.usual_magnitudes(sample)
    colours = f.colours(sample) | f.differences(chain, 2) | f.differences(f.differences(chain))
    return f.magnitude(sample) | colours | f.excess_errors(sample)


def train(sample: TrainingSet) -> Trained:
    projection = f.project(sample, f.matrix(features(sample)))
    validation, preset = projection(sample.validation.inputs.flat), sample.preset
    bags = Bags(sample, "tree", preset.trees)

    tried = SPLIT_SHARE
    if preset.split_features:
        tried = min(preset.split_features, projection.n_features)

    def grow(number: int) -> tuple[Trees, Ballot]:
        rng = sample.rng("growth", number)
        bag, unseen = bags(number)
        grower = DecisionTreeRegressor(
            max_depth=preset.depth,
            max_features=tried,
            min_samples_leaf=preset.leaf,
            random_state=rng.integers(2**31),
        )
        seen = projection(bag.flat)
        target = np.log1p(bag.z) if preset.log_target else bag.z
        grower.fit(seen[:, : projection.n_features], target)
        tree = flatten(grower.tree_)
        draws = draw(tree.descend(seen)[0], bag.z, sample.grid, (grower.get_n_leaves(), DRAWS), rng)
        return tree, Ballot(draws, tree.descend(validation)[0], unseen)

    trees, ballots = zip(*sample.map(grow, bags.voters), strict=True)
    pool, pdfs = fit_pool(sample, ballots, preset.trees)
    forest = Forest(projection, join(trees[: preset.trees]), pool)
    return Trained(forest, pdfs, {"importance": importance(sample, forest, ballots[: preset.trees])})


def flatten(tree: Any) -> Trees:
    """Renumber a scikit-learn tree level by level, so that siblings are neighbours."""
    is_split, levels = tree.children_left >= 0, [np.array([0])]
    while len(parents := levels[-1][is_split[levels[-1]]]):
        children = np.column_stack([tree.children_left[parents], tree.children_right[parents]])
        levels.append(children.ravel())
    order = np.concatenate(levels)
    is_leaf, place = ~is_split[order], np.argsort(order)
    left = np.where(is_leaf, np.arange(len(order)), place[tree.children_left[order]])
    links = left << FEATURE_BITS | np.where(is_leaf, 0, tree.feature[order])
    return Trees(
        roots=np.zeros(1, np.uint32),
        depth=len(levels) - 1,
        thresholds=np.where(is_leaf, np.inf, tree.threshold[order]).astype(np.float32),
        links=links.astype(np.uint32),
        leaves=(np.cumsum(is_leaf) - is_leaf).astype(np.uint32),
    )


def join(trees: Sequence[Trees]) -> Trees:
    """Lay single trees end to end, numbering their nodes and leaves on."""
    roots = np.cumsum([0] + [len(tree.links) for tree in trees[:-1]]).astype(np.uint32)
    firsts = np.cumsum([0] + [tree.leaves.max() + 1 for tree in trees[:-1]]).astype(np.uint32)
    links = [tree.links + (root << FEATURE_BITS) for tree, root in zip(trees, roots, strict=True)]
    leaves = [tree.leaves + first for tree, first in zip(trees, firsts, strict=True)]
    return Trees(
        roots=roots,
        depth=max(tree.depth for tree in trees),
        thresholds=np.concatenate([tree.thresholds for tree in trees]),
        links=np.concatenate(links),
        leaves=np.concatenate(leaves),
    )


def importance(sample: TrainingSet, forest: Forest, ballots: Sequence[Ballot]) -> dict[str, float]:
    """How many times the trees' out-of-bag error grows when each feature is shuffled."""
    projection, observed = forest.features, sample.validation.observed
    values = projection(sample.validation.observed_inputs.flat)
    z = sample.validation.z[observed]
    unseen = np.array([ballot.unseen[observed] for ballot in ballots])
    leaf_z = sample.grid.z[forest.pool.draws].mean(1)

    def error(column: int | None) -> float:
        shuffled = values.copy()
        if column is not None:
            sample.rng("importance", column).shuffle(shuffled[:, column])
        errors = np.abs(leaf_z[forest.trees.descend(shuffled)] - z) / (1 + z)
        return float(errors[unseen].mean() + 1e-9)

    plain, *shuffled = sample.map(error, [None, *range(projection.n_features)])
    ratios = (round(own / plain, 4) for own in shuffled)
    return dict(zip(features(sample), ratios, strict=True))
