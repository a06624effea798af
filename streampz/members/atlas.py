"""SOMz, section 2.2: self-organising maps on spheres, whose cells keep their training redshifts."""

from dataclasses import dataclass
from typing import ClassVar

from streampz.dense import Projection
from streampz.lanes import Array
from streampz.members.pool import Pool
from streampz.som import Maps
from streampz.survey import Inputs


@dataclass(frozen=True)
class Atlas:
    name: ClassVar[str] = "atlas"

    features: Projection
    maps: Maps  # empty cells cannot be matched, so a galaxy goes to the nearest occupied one
    pool: Pool

    def fill(self, inputs: Inputs, out: Array) -> None:
        self.pool.fill(self.maps.match(self.features(inputs.attributes)), out)
