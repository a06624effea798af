"""The estimators whose PDFs a model combines. Each is a frozen set of arrays."""

from streampz.members.atlas import Atlas
from streampz.members.forest import Forest
from streampz.members.network import Network
from streampz.members.templates import Templates

# Each has `fill(inputs, out)`, which writes PDFs of any scale into (n_galaxies, grid.width).
Member = Forest | Atlas | Templates | Network
