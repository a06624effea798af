"""The sky that a catalogue covers, as the HEALPix pixels that its sources occupy."""

from typing import NamedTuple

import numpy as np

from streampz.hosts import sky

FINEST_ORDER, COARSEST_ORDER = 13, 4
SOURCES_A_PIXEL = 10  # With so many on average, few pixels of the covered sky are empty.
SKY_DEG2 = 4 * np.pi * (180 / np.pi) ** 2


class Footprint(NamedTuple):
    order: int
    pixels: np.ndarray  # sorted

    def covers(self, ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
        """Whether there is a source in each position's pixel or in one beside it."""
        pixels = sky.pixels(self.order, ra_deg, dec_deg).astype(np.int32)
        covered = self._holds(pixels)
        if not covered.all():
            covered[~covered] = self._holds(sky.neighbours(self.order, pixels[~covered]).astype(np.int32)).any(axis=1)
        return covered

    def _holds(self, pixels: np.ndarray) -> np.ndarray:
        return self.pixels.take(self.pixels.searchsorted(pixels), mode="clip") == pixels


def survey(finest_pixels: np.ndarray) -> tuple[Footprint, float]:
    """The footprint and its square degrees, from each source's pixel at FINEST_ORDER."""
    finest = np.unique(finest_pixels)
    occupied, order = finest, FINEST_ORDER
    while len(finest_pixels) < SOURCES_A_PIXEL * len(occupied) and order > 0:
        occupied, order = _parents(occupied, 1), order - 1
    area_deg2 = len(occupied) * SKY_DEG2 / (12 * 4**order)
    # Nine pixels are asked at once, so they may be smaller than those that measure the area.
    order = min(max(order + 1, COARSEST_ORDER), FINEST_ORDER)
    return Footprint(order, _parents(finest, FINEST_ORDER - order)), float(area_deg2)


def _parents(sorted_pixels: np.ndarray, orders_up: int) -> np.ndarray:
    parents = sorted_pixels >> 2 * orders_up
    return parents[np.r_[True, parents[1:] != parents[:-1]]]
