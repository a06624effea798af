"""Where on the HEALPix sphere a galaxy is filed, and where an alert looks for it.

A galaxy is filed at the finest order whose pixels are wider than its reach, the farthest that it can be from its
alert. So an alert's own pixel and its eight neighbours, at each order, hold all its possible hosts, however large.
"""

import hpgeom
import numpy as np

ARCSEC_PER_RADIAN = 180 * 3600 / np.pi
ORDERS = np.array([14, 12, 10, 8, 6, 4, 2])
# The narrowest pixels, at the corners of the polar caps, are 0.68 of the mean width across.
WIDTHS_ARCSEC = 0.6 * np.sqrt(np.pi / 3) * ARCSEC_PER_RADIAN / 2.0**ORDERS


def on_sky(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    return (abs(ra_deg) <= 360) & (abs(dec_deg) <= 90)


def order_for(reach_arcsec: np.ndarray) -> np.ndarray:
    return ORDERS[np.searchsorted(WIDTHS_ARCSEC, reach_arcsec)]


def pixels(order: np.ndarray | int, ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    return hpgeom.angle_to_pixel(2**order, ra_deg % 360, dec_deg)


def keys(order: np.ndarray | int, pixel: np.ndarray) -> np.ndarray:
    """One number for an order and a nested pixel: HEALPix's NUNIQ. A pixel of -1 gets a key that nothing has."""
    return np.where(pixel < 0, 0, (np.int64(4) << 2 * order) + pixel)


def neighbours(order: np.ndarray | int, pixel: np.ndarray) -> np.ndarray:
    """The pixels beside each, (n, 8), with -1 where there are only seven."""
    return hpgeom.neighbors(2**order, pixel).reshape(-1, 8)


def keys_around(orders: np.ndarray, ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """The keys of each position's pixel and its neighbours at every order, (n, 9 n_orders), in rising order."""
    centre = (pixels(ORDERS[0], ra_deg, dec_deg)[:, None] >> 2 * (ORDERS[0] - orders)).ravel()
    order = np.tile(orders, len(ra_deg))
    around = keys(order[:, None], np.column_stack([centre, neighbours(order, centre)]))
    return np.sort(around.reshape(len(ra_deg), 9 * len(orders)))


def offsets(
    ra_deg: np.ndarray, dec_deg: np.ndarray, to_ra_deg: np.ndarray, to_dec_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The separation in arcseconds, and the bearing in radians from north through east, by Vincenty's formula."""
    turn, dec, to_dec = np.radians(to_ra_deg - ra_deg), np.radians(dec_deg), np.radians(to_dec_deg)
    sin, cos, to_sin, to_cos = np.sin(dec), np.cos(dec), np.sin(to_dec), np.cos(to_dec)
    along = to_cos * np.cos(turn)
    east, north = to_cos * np.sin(turn), cos * to_sin - sin * along
    return np.arctan2(np.hypot(east, north), sin * to_sin + cos * along) * ARCSEC_PER_RADIAN, np.arctan2(east, north)
