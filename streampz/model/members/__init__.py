"""The estimators whose PDFs a model combines. Each is a frozen set of arrays."""

from typing import ClassVar, Protocol

from streampz.kernels.buffers import Array
from streampz.model.inputs import Inputs
from streampz.model.members.atlas import Atlas
from streampz.model.members.forest import Forest
from streampz.model.members.network import Network
from streampz.model.members.templates import Templates

__all__ = ["Atlas", "Forest", "Member", "Network", "Templates"]


class Member(Protocol):
    name: ClassVar[str]

    def fill(self, inputs: Inputs, out: Array) -> dict[str, Array] | None:
        """Write PDFs of any scale into (n_galaxies, grid.width), and give any result fields."""
