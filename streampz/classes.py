"""What kind of object a spectrum showed."""

import numpy as np

GALAXY, STAR, QUASAR = range(3)
COLUMN_NAMES = ("class", "spectype")
_LABELS = {"star": STAR, "qso": QUASAR, "quasar": QUASAR}


def from_labels(labels: np.ndarray) -> np.ndarray:
    """The classes that labels such as STAR and QSO stand for. Any other label is a galaxy's."""
    names, places = np.unique(labels, return_inverse=True)
    return np.array([_LABELS.get(str(name).lower(), GALAXY) for name in names], np.int8)[places]


def interlopers(classes: np.ndarray | None, count: int) -> np.ndarray:
    """Which of `count` objects are stars or quasars.

    Where there is no galaxy, quasars take the galaxies' place.
    """
    if classes is None:
        return np.zeros(count, bool)
    return classes != (GALAXY if GALAXY in classes else QUASAR)
