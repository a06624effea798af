"""Whether PDFs are calibrated and, if they are not, in what way."""

from typing import NamedTuple, Self

import numpy as np

from streampz.evaluation import weighted
from streampz.evaluation.metrics import Outcomes

SURE = 3  # standard errors, since some twenty bins are each tested three times


class Share(NamedTuple):
    """How many true redshifts should lie in a part of their PDFs, and how far from that is still usable."""

    expected: float
    tolerance: float

    def departure(self, found: float, count: float) -> int:
        """-1 or 1 if the share `found` among `count` galaxies is too low or too high beyond doubt, and otherwise 0."""
        noise = np.sqrt(self.expected * (1 - self.expected) / count)
        excess = found - self.expected
        return int(np.sign(excess)) if abs(excess) > max(self.tolerance, SURE * noise) else 0


# For Gaussians, the tolerances are widths wrong by about a tenth or a fifth, and a shift of a quarter of the width.
IN_68, IN_95, ABOVE_MEDIAN = Share(0.68, 0.05), Share(0.95, 0.04), Share(0.5, 0.1)


class Calibration(NamedTuple):
    galaxies: float  # how many, allowing for their weights
    coverage68: float
    coverage95: float
    above_median: float

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self:
        parts = outcomes.covered(IN_68.expected), outcomes.covered(IN_95.expected), outcomes.pit > 0.5
        count = weighted.effective_count(outcomes.weight, len(outcomes.pit))
        return cls(count, *(weighted.mean(part, outcomes.weight) for part in parts))

    @property
    def fault(self) -> str | None:
        """The worst that the PDFs are too much of: narrow, low, high or wide."""
        if self.galaxies < weighted.FEWEST:
            return None
        widths = IN_68.departure(self.coverage68, self.galaxies), IN_95.departure(self.coverage95, self.galaxies)
        if -1 in widths:
            return "narrow"
        if shift := ABOVE_MEDIAN.departure(self.above_median, self.galaxies):
            return "low" if shift > 0 else "high"
        return "wide" if 1 in widths else None

    def excess(self, fault: str) -> float:
        """How grave a fault is, to compare one bin with another."""
        width, height = self.coverage68 + self.coverage95, -self.above_median
        return {"narrow": -width, "wide": width, "low": -height, "high": height}[fault]
