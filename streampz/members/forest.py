"""TPZ, section 2.1: regression trees whose leaves keep their training redshifts."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streampz.dense import Projection
from streampz.lanes import Array, kernel
from streampz.members.pool import Pool
from streampz.survey import Inputs

FEATURE_BITS = 10


@dataclass(frozen=True)
class Trees:
    """Every tree's nodes, end to end. A leaf is its own left child, with a threshold that nothing exceeds."""

    roots: Array  # (n_trees,) uint32
    depth: int
    thresholds: Array  # (n_nodes,) float32
    links: Array  # (n_nodes,) uint32: the left child, which the right follows, above FEATURE_BITS of feature
    leaves: Array  # (n_nodes,) uint32: each leaf's group in the pool

    def __post_init__(self) -> None:
        furthest = (self.links >> FEATURE_BITS) + (self.thresholds < np.inf)
        if max(furthest.max(), self.roots.max()) >= len(self.links) or len(self.leaves) != len(self.links):
            raise ValueError("a tree links to a node that is not there")

    def descend(self, features: Array) -> Array:
        """The leaf that each galaxy reaches in each tree, (n_trees, n_galaxies)."""
        out = np.empty((len(self.roots), len(features)), np.uint32)
        _descend(features, self.roots, self.depth, self.thresholds, self.links, self.leaves, out)
        return out


@dataclass(frozen=True)
class Forest:
    name: ClassVar[str] = "forest"

    features: Projection
    trees: Trees
    pool: Pool

    def fill(self, inputs: Inputs, out: Array) -> None:
        self.pool.fill(self.trees.descend(self.features(inputs.attributes)), out)


@kernel
def _descend(
    features: Array, roots: Array, depth: int, thresholds: Array, links: Array, leaves: Array, out: Array
) -> None:
    """Step all the galaxies down one tree together: no step branches, or waits for the one before."""
    shift, mask = np.uint32(FEATURE_BITS), np.uint32(2**FEATURE_BITS - 1)
    for tree in range(len(roots)):
        nodes = out[tree]
        nodes[:] = roots[tree]
        for _ in range(depth):
            for i in range(len(nodes)):
                link = links[nodes[i]]
                nodes[i] = (link >> shift) + np.uint32(features[i, link & mask] > thresholds[nodes[i]])
        for i in range(len(nodes)):
            nodes[i] = leaves[nodes[i]]
