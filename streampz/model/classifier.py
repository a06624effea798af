"""Is an object a galaxy on the model's grid at all? A small network answers from its colours."""

from dataclasses import dataclass

from streampz.classes import QUASAR, STAR
from streampz.flags import Flag
from streampz.kernels.buffers import Array
from streampz.kernels.compiling import gil_kernel
from streampz.kernels.dense import Projection
from streampz.kernels.lanes import store
from streampz.model.inputs import Inputs
from streampz.model.members.network import Layers, forward, probabilities

# After a spectrum's three classes come colours that nothing has, and galaxies past the grid's end.
IMPOSSIBLE, OFF_GRID, CLASSES = 3, 4, 5
OUTSIDE_TRAINING, GRID_EDGE = int(Flag.OUTSIDE_TRAINING), int(Flag.GRID_EDGE)


@dataclass(frozen=True)
class Classifier:
    features: Projection
    layers: Layers  # the last gives each class's log probability, but for a constant
    # The probabilities from which an object is flagged.
    likely: float  # as a star or quasar, or as off the grid
    impossible: float  # as having impossible colours

    def classify(self, inputs: Inputs, results: Array) -> Array:
        """Write p_star, p_quasar and flags into `results`, and give (n_galaxies, CLASSES)."""
        outputs = forward(self.layers, self.features(inputs.flat))
        _classify(outputs, self.likely, self.impossible, results)
        return outputs[:, :CLASSES]


@gil_kernel
def _classify(outputs: Array, likely: float, impossible: float, results: Array) -> None:
    """Turn `outputs`, (n_galaxies, COLUMNS), into probabilities in place, and act on them."""
    for i, result in enumerate(results):
        store(outputs, (i, 0), probabilities(outputs, i, CLASSES))
        result.p_star, result.p_quasar = outputs[i, STAR], outputs[i, QUASAR]
        if outputs[i, STAR] + outputs[i, QUASAR] > likely or outputs[i, IMPOSSIBLE] > impossible:
            result.flags |= OUTSIDE_TRAINING
        if outputs[i, OFF_GRID] > likely:
            result.flags |= GRID_EDGE
