"""TPZ, section 2.1: regression trees whose leaves keep their training redshifts."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from streampz.kernels.buffers import Array
from streampz.kernels.compiling import kernel
from streampz.kernels.dense import Projection
from streampz.model.inputs import Inputs
from streampz.model.members.pool import Pool

FEATURE_BITS = 10


class Trees(NamedTuple):
    """Every tree's nodes, end to end.

    A leaf is its own left child, with a threshold that nothing exceeds.
    """

    roots: Array  # (n_trees,) uint32
    depth: int
    thresholds: Array  # (n_nodes,) float32
    # (n_nodes,) uint32: the left child, which the right follows, above FEATURE_BITS of feature.
    links: Array
    leaves: Array  # (n_nodes,) uint32: each leaf's group in the pool

    def descend(self, features: Array) -> Array:
        """The leaf that each galaxy reaches in each tree, (n_trees, n_galaxies)."""
        out = np.empty((len(self.roots), len(features)), np.uint32)
        _descend(self, features, out)
        return out


@dataclass(frozen=True)
class Forest:
    name: ClassVar[str] = "forest"

    features: Projection
    trees: Trees
    pool: Pool

    def fill(self, inputs: Inputs, out: Array) -> None:
        self.pool.fill(self.trees.descend(self.features(inputs.flat)), out)


@kernel
def _descend(trees: Trees, features: Array, out: Array) -> None:
    """Step all the galaxies down a tree together, so that no step branches or waits."""
    shift, mask = np.uint32(FEATURE_BITS), np.uint32((1 << FEATURE_BITS) - 1)
    for tree in range(len(out)):
        nodes = out[tree]
        nodes[:] = trees.roots[tree]
        for _ in range(trees.depth):
            for i in range(len(nodes)):
                link = trees.links[nodes[i]]
                nodes[i] = (link >> shift) + np.uint32(features[i, link & mask] > trees.thresholds[nodes[i]])
        for i in range(len(nodes)):
            nodes[i] = trees.leaves[nodes[i]]
